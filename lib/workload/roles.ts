import type { Labels } from "../labels.ts";
import type { Role } from "./engine-flags.ts";
import type { Setting } from "./setting.ts";

export const ROLE_LABEL = "llm-d.ai/role";

const ROLE_LABELS = [ROLE_LABEL, "nvidia.com/dynamo-sub-component-type", "nvidia.com/dynamo-component-type"];

/** The part that a pod's labels give it. Dynamo also calls an aggregated worker "decode". */
export function labelledRole(labels: Labels = {}): Setting<Role> {
  for (const key of ROLE_LABELS) {
    const text = labels[key] ?? "";
    const [prefills, decodes] = ["prefill", "decode"].map((part) => text === "both" || text.includes(part));
    if (prefills || decodes)
      return {
        value: !decodes ? "prefill" : prefills ? "either" : "decode",
        from: `the label ${key}=${text}`,
      };
  }
  return { value: "none", from: "no role label" };
}

import type { Labels } from "../../core/labels.ts";
import { roleOf } from "../../picker/engines/roles.ts";
import type { ModelServer } from "./model-server.ts";

/** Where operators put the name of a role, which the picker does not read. */
const ROLE_NAME_LABELS = ["disaggregatedset.x-k8s.io/role", "role-name"];

/** The half of each request that the pods are meant for, if only one: by the engine's flags, or else by a label. */
export function halfOf(server: ModelServer | undefined, labels: Labels): "prefill" | "decode" | undefined {
  const { label, prefill, decode } = roleOf(labels);
  const labelled = prefill === decode ? label : prefill ? "prefill" : "decode";
  const named = label ? [labelled] : ROLE_NAME_LABELS.map((key) => labels[key]);
  return [server?.role.value, ...named].find((role) => role === "prefill" || role === "decode");
}

import type { Labels } from "../../../../core/labels.ts";
import { roleOf } from "../../../engines/roles.ts";
import { type PluginType, statelessPlugin } from "../../plugin.ts";

/** Keeps the endpoints whose labels say that they do this part of a request. */
function roleFilter(role: "decode" | "prefill" | "encode"): PluginType {
  return statelessPlugin(`${role}-filter`, {
    filter: (_, endpoints) => endpoints.filter(({ labels }) => serves(role, labels)),
  });
}

function serves(role: "decode" | "prefill" | "encode", labels: Labels): boolean {
  const { label = "", ...halves } = roleOf(labels);
  return role === "encode" ? label.startsWith("encode") : halves[role];
}

export const roleFilters: PluginType[] = [roleFilter("decode"), roleFilter("prefill"), roleFilter("encode")];

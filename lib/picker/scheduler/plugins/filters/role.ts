import { z } from "zod";
import type { Labels } from "../../../../core/labels.ts";
import { roleOf } from "../../../engines/roles.ts";
import { definePlugin, type PluginType } from "../../plugin.ts";

/** Keeps the endpoints whose labels say that they do this part of a request. */
function roleFilter(role: "decode" | "prefill" | "encode"): PluginType {
  return definePlugin({
    type: `${role}-filter`,
    parameters: z.strictObject({}),
    create: () => ({ filter: (_, endpoints) => endpoints.filter(({ labels }) => serves(role, labels)) }),
  });
}

function serves(role: "decode" | "prefill" | "encode", labels: Labels): boolean {
  const { label = "", ...halves } = roleOf(labels);
  return role === "encode" ? label.startsWith("encode") : halves[role];
}

export const roleFilters: PluginType[] = [roleFilter("decode"), roleFilter("prefill"), roleFilter("encode")];

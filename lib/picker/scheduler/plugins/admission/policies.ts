import { z } from "zod";
import { definePlugin, type Plugin, type PluginType } from "../../plugin.ts";

function policy(type: string, plugin: Plugin): PluginType {
  return definePlugin({ type, parameters: z.strictObject({}), create: () => plugin });
}

export const flowPolicies: PluginType[] = [
  policy("fcfs-ordering-policy", { urgency: ({ enqueuedAt }) => enqueuedAt }),
  policy("edf-ordering-policy", { urgency: ({ deadline }) => deadline }),
  policy("slo-deadline-ordering-policy", {
    urgency({ enqueuedAt, headers }) {
      const objective = Number(headers["x-slo-ttft-ms"] || Number.NaN);
      return objective >= 0 ? enqueuedAt + objective : Infinity;
    },
  }),
  policy("global-strict-fairness-policy", { turn: ({ headUrgency }) => headUrgency }),
  policy("round-robin-fairness-policy", { turn: ({ servedAt }) => servedAt }),
];

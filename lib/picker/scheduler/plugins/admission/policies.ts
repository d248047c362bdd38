import { type PluginType, statelessPlugin } from "../../plugin.ts";

export const flowPolicies: PluginType[] = [
  statelessPlugin("fcfs-ordering-policy", { urgency: ({ enqueuedAt }) => enqueuedAt }),
  statelessPlugin("edf-ordering-policy", { urgency: ({ deadline }) => deadline }),
  statelessPlugin("slo-deadline-ordering-policy", {
    urgency({ enqueuedAt, headers }) {
      const objective = Number(headers["x-slo-ttft-ms"] || Number.NaN);
      return objective >= 0 ? enqueuedAt + objective : Infinity;
    },
  }),
  statelessPlugin("global-strict-fairness-policy", { turn: ({ headUrgency }) => headUrgency }),
  statelessPlugin("round-robin-fairness-policy", { turn: ({ servedAt }) => servedAt }),
];

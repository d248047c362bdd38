import { controlHeader } from "../../../control-headers.ts";
import { type PluginType, statelessPlugin } from "../../plugin.ts";

export const flowPolicies: PluginType[] = [
  statelessPlugin("fcfs-ordering-policy", { urgency: ({ enqueuedAt }) => enqueuedAt }),
  statelessPlugin("edf-ordering-policy", { urgency: ({ deadline }) => deadline }),
  statelessPlugin("slo-deadline-ordering-policy", {
    urgency({ enqueuedAt, headers }) {
      const objective = Number(controlHeader(headers, "ttftObjective") || Number.NaN);
      return objective >= 0 ? enqueuedAt + objective : Infinity;
    },
  }),
  statelessPlugin("global-strict-fairness-policy", {
    turns: (flows) => flows.map(({ head }) => head.urgency),
  }),
  statelessPlugin("round-robin-fairness-policy", { turns: (flows) => flows.map(({ servedAt }) => servedAt) }),
];

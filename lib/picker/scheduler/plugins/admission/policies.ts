import { z } from "zod";
import { controlHeader } from "../../../control-headers.ts";
import { definePlugin, type Plugin, type PluginType, statelessPlugin } from "../../plugin.ts";

const roundRobin: Plugin = { turn: ({ servedAt }) => servedAt };

export const flowPolicies: PluginType[] = [
  statelessPlugin("fcfs-ordering-policy", { urgency: ({ enqueuedAt }) => enqueuedAt }),
  statelessPlugin("edf-ordering-policy", { urgency: ({ deadline }) => deadline }),
  statelessPlugin("slo-deadline-ordering-policy", {
    urgency({ enqueuedAt, headers }) {
      const objective = Number(controlHeader(headers, "ttftObjective") || Number.NaN);
      return objective >= 0 ? enqueuedAt + objective : Infinity;
    },
  }),
  statelessPlugin("global-strict-fairness-policy", { turn: ({ headUrgency }) => headUrgency }),
  statelessPlugin("round-robin-fairness-policy", roundRobin),
  definePlugin({
    type: "program-aware-fairness",
    parameters: z.looseObject({}),
    create: () => ({
      ...roundRobin,
      note: "programs take turns; the service that each has had is not weighed",
    }),
  }),
];

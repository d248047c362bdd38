import { z } from "zod";
import { ESTIMATED, hasObjective, headrooms, meetsObjectives } from "../../latency.ts";
import { definePlugin } from "../../plugin.ts";
import { producerName } from "../../producers.ts";

/** Below this use of its KV cache, an endpoint has room whatever the estimate says. */
const COLD_KV_USAGE = 0.02;

/** Sheds a sheddable request if the work already at every endpoint would make it miss its latency objectives. */
export const latencySloAdmitter = definePlugin({
  type: "latency-slo-admitter",
  parameters: z.strictObject({ latencyPredictionInfoProducerName: producerName }),
  create: () => ({
    note: ESTIMATED,
    admits: (request, endpoints) =>
      request.priority >= 0 ||
      !hasObjective(request) ||
      endpoints.some(({ inFlight, load }) => inFlight === 0 || (load?.kvUsage ?? 1) < COLD_KV_USAGE) ||
      headrooms(request, endpoints).some(meetsObjectives),
  }),
});

import { z } from "zod";
import { ESTIMATED } from "../../latency.ts";
import { definePlugin } from "../../plugin.ts";

/** Its parameters tune the predictor's training, of which there is none here. */
export const predictedLatencyProducer = definePlugin({
  type: "predicted-latency-producer",
  parameters: z.looseObject({}),
  create: () => ({ note: ESTIMATED }),
});

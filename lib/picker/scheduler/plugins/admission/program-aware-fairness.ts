import { z } from "zod";
import { definePlugin } from "../../plugin.ts";
import { fewestFirst } from "../../ranking.ts";

/** Clients choose flow ids, so only those served most recently are remembered. */
const MAX_PROGRAMS = 10_000;
/** An output token costs an engine more than an input token does. This is llm-d's ratio. */
const OUTPUT_WEIGHT = 2;

/** Least attained service: the flow that has had the fewest tokens lately goes next. A long wait counts too. */
export const programAwareFairness = definePlugin({
  type: "program-aware-fairness",
  parameters: z.strictObject({
    strategy: z.enum(["las"]).optional(),
    lasWeightService: z.number().min(0).default(0.8),
    lasWeightHeadWait: z.number().min(0).default(0.2),
    /** With 0, service is never forgotten. */
    lasHalfLifeSeconds: z.number().min(0).default(60),
    // These bound llm-d's memory, as MAX_PROGRAMS does here.
    evictionTtlSeconds: z.number().optional(),
    evictionSweepSeconds: z.number().optional(),
  }),
  create({ lasWeightService, lasWeightHeadWait, lasHalfLifeSeconds }) {
    const halfLifeMs = 1000 * lasHalfLifeSeconds || Infinity;
    const programs = new Map<string, { tokens: number; at: number }>();
    function serviceOf(flow: string, at: number): number {
      const program = programs.get(flow);
      return program ? program.tokens * 0.5 ** ((at - program.at) / halfLifeMs) : 0;
    }
    return {
      served(flow, { inputTokens, outputTokens }, at) {
        const tokens = serviceOf(flow, at) + inputTokens + OUTPUT_WEIGHT * outputTokens;
        programs.delete(flow);
        programs.set(flow, { tokens, at });
        if (programs.size > MAX_PROGRAMS) programs.delete(programs.keys().next().value as string);
      },
      turns(flows, at) {
        const underserved = fewestFirst(flows.map(({ id }) => serviceOf(id, at))) as number[];
        const oldest = fewestFirst(flows.map(({ head }) => head.enqueuedAt)) as number[];
        return underserved.map(
          (score, index) => -(lasWeightService * score + lasWeightHeadWait * (oldest[index] as number)),
        );
      },
    };
  },
});

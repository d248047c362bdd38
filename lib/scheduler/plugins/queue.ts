import { z } from "zod";
import { abstain, definePlugin } from "../plugin.ts";

/** 1 for the shortest queue and 0 for the longest, or for one that is not known. */
export const queueScorer = definePlugin({
  type: "queue-scorer",
  parameters: z.strictObject({}),
  create: () => ({
    role: "scorer",
    score(_, endpoints) {
      const queues = endpoints.map(({ load }) => load?.waiting);
      const known = queues.filter((waiting) => waiting !== undefined);
      if (known.length === 0) return abstain("no-metrics");
      const longest = Math.max(...known);
      const spread = longest - Math.min(...known);
      return queues.map((waiting) => {
        if (waiting === undefined) return 0;
        return spread === 0 ? 1 : (longest - waiting) / spread;
      });
    },
  }),
});

import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

export const staticUsageLimit = definePlugin({
  type: "static-usage-limit-policy",
  parameters: z.strictObject({ threshold: z.number().positive().default(1) }),
  create: ({ threshold }) => ({ releases: (_, saturation) => saturation < threshold }),
});

/** As the pool fills, lower priorities are released on fewer and fewer turns. */
export const softReflectiveCeiling = definePlugin({
  type: "soft-reflective-ceiling-policy",
  parameters: z.strictObject({}),
  create() {
    const priorities = new Set<number>();
    let turns = 0;
    return {
      releases(priority, saturation) {
        priorities.add(priority);
        if (saturation >= 1) return false;
        const rank = [...priorities].filter((other) => other > priority).length;
        if (rank === 0 || saturation < 1 - (rank * saturation) / (priorities.size - 1)) return true;
        return ++turns % Math.round(saturation / (1 - saturation)) === 0;
      },
    };
  },
});

import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

/** Names what the scheduler does anyway. Upstream configurations often declare it. */
export const singleProfileHandler = definePlugin({
  type: "single-profile-handler",
  parameters: z.strictObject({}),
  create: () => ({ profiles: { stages: [] } }),
});

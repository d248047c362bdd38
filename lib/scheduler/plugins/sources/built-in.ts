import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

/** Other pickers must be told to do these. This one always does, so their configurations load as they are. */
export const alwaysOn = definePlugin({
  type: "openai-parser",
  aliases: [
    "endpoint-notification-source",
    "inflight-load-producer",
    "disagg-headers-handler",
    "prefill-header-handler",
  ],
  parameters: z.strictObject({}),
  create: () => ({}),
});

import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

/** Other pickers must be told to do these. This one always does, so their configurations load as they are. */
export const alwaysOn = definePlugin({
  type: "openai-parser",
  aliases: ["endpoint-notification-source", "inflight-load-producer"],
  parameters: z.strictObject({}),
  create: () => ({}),
});

/** The headers follow the profile handler, which names the same profiles. */
export const stageHeaders = definePlugin({
  type: "disagg-headers-handler",
  aliases: ["prefill-header-handler"],
  parameters: z.strictObject({ prefillProfile: z.string().optional(), encodeProfile: z.string().optional() }),
  create: () => ({}),
});

import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

const BUILT_IN = "is built in, and needs no plugin";

/** Other pickers must be told to do these. This one always does, so their configurations load as they are. */
export const alwaysOn = definePlugin({
  type: "openai-parser",
  aliases: [
    "endpoint-notification-source",
    "anthropic-parser",
    "vllmhttp-parser",
    "sglanghttp-parser",
    "passthrough-parser",
  ],
  parameters: z.strictObject({}),
  create: () => ({ note: BUILT_IN }),
});

/** The headers follow the profile handler, which names the same profiles. */
export const stageHeaders = definePlugin({
  type: "disagg-headers-handler",
  aliases: ["prefill-header-handler"],
  parameters: z.strictObject({ prefillProfile: z.string().optional(), encodeProfile: z.string().optional() }),
  create: () => ({ note: BUILT_IN }),
});

export const fileDiscovery = definePlugin({
  type: "file-discovery",
  parameters: z.strictObject({ path: z.string(), watchFile: z.boolean().optional() }),
  create: () => ({
    note: "the file is not read; the endpoints are the InferencePool's, or those of --endpoints",
  }),
});

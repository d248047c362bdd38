import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

const name = z.string().min(1);

/** The decode profile picks the destination. A stage gets an endpoint of its own only if it has a decider. */
export const disaggProfileHandler = definePlugin({
  type: "disagg-profile-handler",
  parameters: z.strictObject({
    profiles: z
      .strictObject({
        decode: name.default("decode"),
        prefill: name.default("prefill"),
        encode: name.default("encode"),
      })
      .prefault({}),
    deciders: z.strictObject({ prefill: name.optional(), encode: name.optional() }).default({}),
  }),
  create: ({ profiles, deciders }) => ({
    profiles: {
      main: profiles.decode,
      stages: (["prefill", "encode"] as const).flatMap((stage) => {
        const decider = deciders[stage];
        return decider ? [{ stage, profile: profiles[stage], decider }] : [];
      }),
    },
  }),
});

/** llm-d's earlier name for the same, with flat parameters. */
export const pdProfileHandler = definePlugin({
  type: "pd-profile-handler",
  parameters: z.strictObject({
    decodeProfile: name.default("decode"),
    prefillProfile: name.default("prefill"),
    deciderPluginName: name.default("prefix-based-pd-decider"),
  }),
  create: ({ decodeProfile, prefillProfile, deciderPluginName }) => ({
    profiles: {
      main: decodeProfile,
      stages: [{ stage: "prefill", profile: prefillProfile, decider: deciderPluginName }],
    },
  }),
});

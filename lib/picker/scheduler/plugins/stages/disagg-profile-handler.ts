import { z } from "zod";
import { definePlugin, type Plugin, type Stage } from "../../plugin.ts";

const name = z.string().min(1).optional();

type Names<K extends string> = Partial<Record<K, string>>;

/** The decode profile picks the destination. A stage gets an endpoint of its own only if it has a decider. */
function handler(profiles: Names<Stage | "decode">, deciders: Names<Stage>): Plugin {
  const stages = (["prefill", "encode"] as const).flatMap((stage) => {
    const decider = deciders[stage];
    return decider ? [{ stage, profile: profiles[stage] ?? stage, decider }] : [];
  });
  return { profiles: { main: profiles.decode ?? "decode", stages } };
}

export const disaggProfileHandler = definePlugin({
  type: "disagg-profile-handler",
  parameters: z
    .strictObject({
      profiles: z.strictObject({ decode: name, prefill: name, encode: name }).optional(),
      deciders: z.strictObject({ prefill: name, encode: name }).optional(),
      stageOrder: z.enum(["decode-first"]).optional(),
      // llm-d's earlier spelling of the same.
      decodeProfile: name,
      prefillProfile: name,
      encodeProfile: name,
      deciderPluginName: name,
      prefillDeciderPluginName: name,
      encodeDeciderPluginName: name,
    })
    .refine(
      ({ profiles, deciders, stageOrder: _, ...flat }) =>
        !(profiles ?? deciders) || Object.keys(flat).length === 0,
      "has names both flat and under profiles or deciders; move the flat ones there",
    ),
  create: ({ profiles, deciders, ...flat }) =>
    handler(
      profiles ?? { decode: flat.decodeProfile, prefill: flat.prefillProfile, encode: flat.encodeProfile },
      deciders ?? {
        prefill: flat.prefillDeciderPluginName ?? flat.deciderPluginName,
        encode: flat.encodeDeciderPluginName,
      },
    ),
});

/** llm-d's earlier handler, for prefill alone. */
export const pdProfileHandler = definePlugin({
  type: "pd-profile-handler",
  parameters: z.strictObject({
    decodeProfile: name,
    prefillProfile: name,
    deciderPluginName: name,
    // There is one prefix index.
    prefixPluginType: name,
    prefixPluginName: name,
    prefixMatchInfoProducerName: name,
  }),
  create: ({ decodeProfile: decode, prefillProfile: prefill, deciderPluginName }) =>
    handler({ decode, prefill }, { prefill: deciderPluginName ?? "prefix-based-pd-decider" }),
});

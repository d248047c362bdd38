import { z } from "zod";
import { abstain, definePlugin } from "../../plugin.ts";
import { cachedShareFrom, producerName } from "../../producers.ts";
import { indexFrom, indexParameters } from "../producers/approx-prefix-cache.ts";

/** The share of the prompt that each endpoint holds, blended with the length of that match if asked. */
export const prefixCacheScorer = definePlugin({
  type: "prefix-cache-scorer",
  aliases: ["f5-prefix-cache-scorer"],
  parameters: indexParameters.extend({
    prefixMatchInfoProducerName: producerName,
    matchLengthWeight: z.number().min(0).max(1).default(0),
    matchLengthScaleTokens: z.int().min(1).default(8192),
  }),
  create({ prefixMatchInfoProducerName, matchLengthWeight, matchLengthScaleTokens, ...index }, context) {
    const cachedShare = cachedShareFrom(context, prefixMatchInfoProducerName);
    return {
      // A named producer describes the index, and this scorer's defaults must not replace that producer's.
      ...(!prefixMatchInfoProducerName && indexFrom(index, context)),
      score({ prefix }, endpoints) {
        if (!prefix) return abstain("no-prompt");
        return endpoints.map((endpoint) => {
          const share = cachedShare(prefix, endpoint);
          const length = Math.min(1, (share * prefix.comparedTokens) / matchLengthScaleTokens);
          return matchLengthWeight * length ** 2 + (1 - matchLengthWeight) * share;
        });
      },
    };
  },
});

// What plugins read from the producers that a configuration names.
import { z } from "zod";
import type { CachedShare, Endpoint, PluginContext } from "./plugin.ts";

/** A parameter that names a producer. The loader checks that it does. */
export const producerName = z.string().optional();

/** llm-d never compares text in smaller blocks than this. */
export const LLM_D_TEXT_BLOCK_TOKENS = 64;

export const exactShare: CachedShare = (prefix, endpoint) =>
  prefix.cachedTokens(endpoint) / prefix.comparedTokens;

/** The named producer's view of the caches, or else the first one's. */
export function cachedShareFrom({ producers }: PluginContext, name: string | undefined): CachedShare {
  const named = name ? producers.get(name) : producers.values().find(({ cachedShare }) => cachedShare);
  return named?.cachedShare ?? exactShare;
}

/** llm-d counts a request's uncached tokens until its first token. Upstream counts all of them until its end. */
export function tokensInFlight({ isLlmD, producers }: PluginContext): (endpoint: Endpoint) => number {
  const declared = producers.values().find((producer) => producer.tokensInFlight)?.tokensInFlight;
  return declared ?? ((endpoint) => (isLlmD ? endpoint.uncachedTokensInFlight : endpoint.inFlightTokens));
}

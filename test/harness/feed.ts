import { expect, onTestFinished } from "bun:test";
import { joinAddress } from "../../lib/core/address.ts";
import { EventFeed } from "../../lib/picker/cache/event-feed.ts";
import { PrefixIndex } from "../../lib/picker/cache/prefix-index.ts";
import { eventually } from "./process.ts";

/** Four blocks of tokens that no other seed shares. */
export const prompt = (seed, length = 64) => Array.from({ length }, (_, i) => 1000 * seed + i);

export const endpointAt = (ip, more = {}) => ({ name: ip, ip, address: joinAddress(ip, 8000), ...more });

/** An index and its feed, for one test. */
export function follow(settings, endpoints) {
  const index = new PrefixIndex({ hashing: settings.transport === "nats" ? "dynamo" : "own" });
  const log = [];
  const record = (fields, message) => log.push({ ...fields, message });
  const feed = new EventFeed(settings, index, { debug: record, info: record, warn: record, error: record });
  onTestFinished(() => feed.close());
  const setEndpoints = (next) => {
    index.setEndpoints(next);
    feed.setEndpoints(next);
  };
  setEndpoints(endpoints);
  const lookup = (tokens, at = performance.now()) =>
    index.lookup({
      at,
      model: "m",
      cacheSalt: "",
      parts: [],
      tokens: Uint32Array.from(tokens),
    });
  const cached = (endpoint, tokens) => lookup(tokens).cachedTokens(endpoint);
  return {
    feed,
    log,
    setEndpoints,
    lookup,
    cached,
    heard: (endpoint) => () => feed.health(endpoint).ageMs !== undefined,
    /** Waits until the endpoint holds this many tokens of each seed's prompt. */
    holds: (endpoint, bySeed) =>
      eventually(() => {
        const found = Object.keys(bySeed).map((seed) => [seed, cached(endpoint, prompt(seed))]);
        expect(Object.fromEntries(found)).toEqual(bySeed);
      }),
    shows: (endpoint, health) => eventually(() => expect(feed.health(endpoint)).toMatchObject(health)),
  };
}

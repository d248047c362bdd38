// Arithmetic that several plugins share.
import { z } from "zod";
import { type Abstention, abstain, type Endpoint } from "./plugin.ts";

/** Above 1, a picker also names fallbacks, which not every gateway can read. */
export const pickerParameters = z.strictObject({ maxNumOfEndpoints: z.int().min(1).default(1) });

/** The indexes of the `count` highest keys, highest first. */
export function highest(keys: readonly number[], count: number): number[] {
  if (count === 1) return [keys.indexOf(Math.max(...keys))];
  return [...keys.keys()].sort((a, b) => (keys[b] as number) - (keys[a] as number)).slice(0, count);
}

/**
 * A figure from each endpoint's metrics, where lower is better. Undefined if no endpoint reports it.
 * One that does not report it gets the best figure among those with at least as many requests. Taking it
 * for idle would draw the pool's traffic to it, and taking it for full would push that onto the rest.
 */
export function withEstimates(
  endpoints: readonly Endpoint[],
  read: (endpoint: Endpoint) => number | undefined,
): number[] | undefined {
  const figures = endpoints.map(read);
  if (!figures.includes(undefined)) return figures as number[];
  const requestsAt = ({ inFlight, unaccounted }: Endpoint): number => inFlight + unaccounted;
  const known = endpoints.flatMap((endpoint, index) => {
    const figure = figures[index];
    return figure === undefined ? [] : { figure, requests: requestsAt(endpoint) };
  });
  if (known.length === 0) return undefined;
  const worst = Math.max(...known.map(({ figure }) => figure));
  const estimate = (requests: number): number =>
    known.reduce((best, peer) => (peer.requests >= requests ? Math.min(best, peer.figure) : best), worst);
  const estimates = new Map<number, number>();
  return endpoints.map(
    (endpoint, index) => figures[index] ?? estimates.getOrInsertComputed(requestsAt(endpoint), estimate),
  );
}

/** 1 for the lowest count and 0 for the highest. */
export function fewestFirst(counts: readonly number[] | undefined): number[] | Abstention {
  if (!counts) return abstain("no-metrics");
  const most = Math.max(...counts);
  const spread = most - Math.min(...counts);
  return counts.map((count) => (spread === 0 ? 1 : (most - count) / spread));
}

/** 0 for no values. */
export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
}

/** For a filter that states a preference: it gives way when nothing meets it. */
export function preferring<E>(
  endpoints: readonly E[],
  isPreferred: (endpoint: E, index: number) => boolean,
): readonly E[] {
  const preferred = endpoints.filter(isPreferred);
  return preferred.length > 0 ? preferred : endpoints;
}

// Arithmetic that several plugins share.
import { z } from "zod";
import { type Abstention, abstain } from "./plugin.ts";

/** Above 1, a picker also names fallbacks, which not every gateway can read. */
export const pickerParameters = z.strictObject({ maxNumOfEndpoints: z.int().min(1).default(1) });

/** The indexes of the `count` highest keys, highest first. */
export function highest(keys: readonly number[], count: number): number[] {
  if (count === 1) return [keys.indexOf(Math.max(...keys))];
  return [...keys.keys()].sort((a, b) => (keys[b] as number) - (keys[a] as number)).slice(0, count);
}

/** 1 for the lowest count and 0 for the highest, or for one that is not known. */
export function fewestFirst(counts: readonly (number | undefined)[]): number[] | Abstention {
  const known = counts.filter((count) => count !== undefined);
  if (known.length === 0) return abstain("no-metrics");
  const most = Math.max(...known);
  const spread = most - Math.min(...known);
  return counts.map((count) => {
    if (count === undefined) return 0;
    return spread === 0 ? 1 : (most - count) / spread;
  });
}

/** 0 for no values. */
export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
}

/** For a filter that states a preference: it gives way when nothing meets it. */
export function preferring<E>(endpoints: readonly E[], isPreferred: (endpoint: E) => boolean): readonly E[] {
  const preferred = endpoints.filter(isPreferred);
  return preferred.length > 0 ? preferred : endpoints;
}

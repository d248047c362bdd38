import type { Gathered } from "../../snapshot/gathered.ts";

/** For what many checks derive from the same picker, and is costly to: parsed scripts, pages and logs. */
export function remembered<T>(derive: (gathered: Gathered) => T): (gathered: Gathered) => T {
  const results = new WeakMap<Gathered, T>();
  return (gathered) => results.getOrInsertComputed(gathered, derive);
}

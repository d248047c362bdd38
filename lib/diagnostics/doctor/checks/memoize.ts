import type { PickerSnapshot } from "../../snapshot/snapshot.ts";

/** For what many checks derive from the same snapshot, and is costly to: parsed scripts, pages and logs. */
export function memoize<T, Snapshot extends object = PickerSnapshot>(
  derive: (snapshot: Snapshot) => T,
): (snapshot: Snapshot) => T {
  const results = new WeakMap<Snapshot, T>();
  return (snapshot) => results.getOrInsertComputed(snapshot, derive);
}

import type { PickerSnapshot } from "../../snapshot/snapshot.ts";

/** For what many checks derive from the same picker, and is costly to: parsed scripts, pages and logs. */
export function memoize<T>(derive: (snapshot: PickerSnapshot) => T): (snapshot: PickerSnapshot) => T {
  const results = new WeakMap<PickerSnapshot, T>();
  return (snapshot) => results.getOrInsertComputed(snapshot, derive);
}

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The objects in a list. Anything but a list has none. */
export function objectsIn(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** `patch` over `base`, key by key at every depth. A list is replaced whole. */
export function mergeMaps(base: JsonObject = {}, patch: JsonObject = {}): JsonObject {
  const merged = Object.entries(patch).map(([key, value]) => {
    const old = base[key];
    return [key, isObject(old) && isObject(value) ? mergeMaps(old, value) : value];
  });
  return { ...base, ...Object.fromEntries(merged) };
}

/** Whether objects and lists nest more than `limit` deep. Safe on any depth, and on cycles. */
export function nestsDeeperThan(value: unknown, limit: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  // Object.values is thirty times slower than the parse on a long list of token ids.
  const children = Array.isArray(value) ? value : Object.values(value);
  return limit === 0 || children.some((child) => nestsDeeperThan(child, limit - 1));
}

/** A short digest that changes whenever the value's JSON does. */
export function digest(value: unknown): string {
  return Bun.SHA256.hash(JSON.stringify(value), "hex").slice(0, 16);
}

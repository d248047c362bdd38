// Each reader throws on a value of the wrong shape. A schema library would cost more than the indexing.
import { foldTo53Bits } from "./block-keys.ts";
import type { CacheEvent, DropReason, Tier } from "./events.ts";

/** An event, or why it was dropped. */
export type Decoded = CacheEvent | DropReason;

export function listOf(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new TypeError("not a list");
  return value;
}

/** vLLM can send a whole digest, whose last 8 bytes are what it otherwise sends as an integer. */
export function hashOf(value: unknown): number {
  if (typeof value === "bigint" || typeof value === "number") return foldTo53Bits(BigInt(value));
  if (!(value instanceof Uint8Array)) throw new TypeError("not a hash");
  return foldTo53Bits(Buffer.from(value.subarray(-8)).readBigUInt64BE());
}

/** Undefined for the GPU. A `shared` store is as near to one pod as to another, so it is no reason to choose one. */
export function tierOf(medium: unknown, locality?: unknown): Tier | "shared" | undefined {
  const name = typeof medium === "string" ? medium : "gpu";
  if (locality === "REMOTE") return "shared";
  if (/^(gpu|device)$/i.test(name)) return undefined;
  if (/^(cpu|host)/i.test(name)) return "host";
  return /^(disk|storage)$/i.test(name) ? "disk" : "shared";
}

export function orMalformed<T>(decode: () => T): T | "malformed" {
  try {
    return decode();
  } catch {
    return "malformed";
  }
}

// Each reader throws on a value of the wrong shape. A schema library would cost more than the indexing.
import { foldTo53Bits } from "./block-keys.ts";
import type { CacheEvent, DropReason } from "./events.ts";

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

/** Whether blocks are in host memory. Undefined for disks and remote stores, which any pod may share. */
export function isOffloaded(medium: unknown): boolean | undefined {
  const name = typeof medium === "string" ? medium : "gpu";
  if (/^(gpu|device)$/i.test(name)) return false;
  return /^(cpu|host)/i.test(name) ? true : undefined;
}

export function orMalformed<T>(decode: () => T): T | "malformed" {
  try {
    return decode();
  } catch {
    return "malformed";
  }
}

import { REFUSALS, type Refusal } from "../pick.ts";

const MIB = 2 ** 20;

export const MAX_BODY_BYTES = 64 * MIB;
/** A body, and room for what surrounds it. */
export const MAX_MESSAGE_BYTES = MAX_BODY_BYTES + MIB;

/** What a picker's Deployment requests. */
export const DEFAULT_MEMORY_BYTES = 512 * MIB;
/** For the program, a tokenizer and the prefix index. */
const FIXED_BYTES = 192 * MIB;
const MIN_BUDGET_BYTES = 32 * MIB;

/** The bytes that all open requests may hold together. As much again is left for garbage. */
export function budgetFor(memoryBytes: number): number {
  return Math.max(MIN_BUDGET_BYTES, Math.floor((memoryBytes - FIXED_BYTES) / 2));
}

/** An upload ends after this long without a byte, or this long in all. */
export const UPLOAD_IDLE_MS = 30_000;
export const UPLOAD_DEADLINE_MS = 300_000;

/** How long a pod takes new requests after SIGTERM, since gateways hear of its end a moment later. */
export const SHUTDOWN_DELAY_MS = 5000;

export type Limit = "message" | "budget" | "deadline";

export const OVER_LIMIT: Record<Limit, Refusal> = {
  message: {
    status: 413,
    code: "PayloadTooLarge",
    message: `the body is over ${MAX_BODY_BYTES} bytes, or too large for the picker's --memory`,
  },
  budget: REFUSALS.noMemory,
  deadline: {
    status: 408,
    code: "RequestTimeout",
    message: "the body took too long to arrive; send it again",
  },
};

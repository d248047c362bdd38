import type { Refused } from "./contract.ts";

export type Refusal = Omit<Refused, "ok">;

/** Upstream's code for a request that was turned away to protect the others. */
export const EXHAUSTED = "InferencePoolResourceExhausted";

const unavailable = (message: string): Refusal => ({ status: 503, code: "ServiceUnavailable", message });
const exhausted = (message: string): Refusal => ({ status: 429, code: EXHAUSTED, message });

export const REFUSALS = {
  emptyPool: unavailable("the pool has no ready endpoint"),
  noneEligible: unavailable("no ready endpoint is eligible"),
  shed: exhausted("the pool is saturated, and this request's priority is below 0; retry later"),
  full: exhausted("the queue for this request's priority is full; retry later"),
  expired: unavailable("the pool had no room within flowControl.defaultRequestTTL; retry later"),
  cancelled: unavailable("the request was cancelled while it waited"),
} as const;

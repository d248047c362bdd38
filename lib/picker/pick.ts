// A request, the picker's answer and the outcome: the same for ext_proc, a standby, the library and the replay.
import type { Decision } from "./scheduler/schedule.ts";

export interface PickRequest {
  /** The HTTP request's body. Without one, the pick is by load alone. */
  body?: string | Uint8Array;
  /** With lower-case names. */
  headers?: Readonly<Record<string, string | undefined>>;
  /** If given, only these endpoints are considered: each is `IP:PORT`, or an IP address for all of its ports. */
  subset?: readonly string[];
  /** Takes the request out of the flow-control queue. */
  signal?: AbortSignal;
  /** Asked for the memory that the pick takes beyond the body. False refuses the request. */
  reserve?(bytes: number): boolean;
  /** The transport will not see a stream's chunks as they come, so the pick must not wait for `firstByte`. */
  hidesFirstToken?: boolean;
  /** For another attempt: the addresses that failed, and the `performance.now()` of the first attempt. */
  retry?: { tried: readonly string[]; startedAt: number };
}

/** What became of a request. Whatever is not known may be left out. */
export interface Outcome {
  status?: number;
  usage?: { inputTokens?: number; outputTokens?: number; cachedTokens?: number };
  responseBytes?: number;
  /** The response's `id`, where the pick has `mayBeStored`. Without it, a follow-up has to ask every endpoint. */
  responseId?: string;
  /** The address that answered, which may be a fallback. */
  servedBy?: string;
  /** The pieces that a streamed body came in. They stand in for tokens where there is no usage. */
  chunks?: number;
  /** The response began well and then failed: it held an error event, or its connection broke. */
  streamError?: boolean;
  /** It ended early, and the client may be why. */
  cancelled?: boolean;
  /** The gateway will show no response, so the engine's own counts stand in for this request. */
  unobserved?: boolean;
  /** The client does not see this answer, because the request is sent again. */
  retried?: boolean;
}

export interface Picked {
  ok: true;
  /** Where to send the request: `IP:PORT`. */
  address: string;
  /** Where to try next. Empty unless the profile's picker has a `maxNumOfEndpoints` above 1. */
  fallbacks: string[];
  /** To set on the request. */
  headers: Record<string, string>;
  /** To send instead of the client's, if a rewrite or the engine needs a field changed. */
  body?: Uint8Array;
  /** To set on the response. */
  responseHeaders: Record<string, string>;
  /** To put in the response's `model`: the name that the client asked for, if it was rewritten. */
  responseModel?: string;
  /** The engine may store the response for later requests, so `done` should be given its id. */
  mayBeStored?: boolean;
  decision: Decision;
  /** How to speak to `address`: whether with TLS, and under which `Host` if it was given by name. */
  server: { readonly tls: boolean; readonly host: string | undefined };
  /** Whether the endpoint has been found hung or asleep, so that waiting for its first byte is in vain. */
  isStalled(): boolean;
  /** Call when the response's body begins. It tells the picker that the prompt has been computed. */
  firstByte(): void;
  /** Call when the response ends or fails. Until then the request counts as in flight. */
  done(outcome?: Outcome): void;
}

export interface Refused {
  ok: false;
  /** The HTTP status to answer with. */
  status: number;
  code: string;
  message: string;
}

/** A pick as a transport needs it. A standby gets this much from the leader. */
export type Destination = Omit<Picked, "decision" | "server" | "isStalled">;

export type CancellableRequest = PickRequest & { signal: AbortSignal };

export type PickFn = (request: CancellableRequest) => Promise<Destination | Refused>;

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
  noMemory: unavailable("the picker holds too many large requests; retry"),
  searching: exhausted("too many stored responses are being looked for; retry"),
  cancelled: unavailable("the request was cancelled while it waited"),
} as const;

/** In the shape of an OpenAI error, so that client libraries show the message. */
export function errorBody({ status, code, message }: Refusal): string {
  return JSON.stringify({ error: { message, type: code, code: status } });
}

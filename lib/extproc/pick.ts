// The least that the wire needs of a picker. A local one fits, and so does the leader, seen from a standby.

export interface Question {
  headers: Record<string, string>;
  body: Uint8Array;
  subset?: string[];
  /** Fires when the request is cancelled before it has an answer. */
  signal: AbortSignal;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  /** Engines say so only if they are asked to. */
  cachedTokens?: number;
}

export interface Outcome {
  status?: number;
  usage?: Usage;
  responseBytes?: number;
  servedBy?: string;
  chunks?: number;
  streamError?: boolean;
  cancelled?: boolean;
  /** The gateway shows no response, so the request goes on after this. */
  unobserved?: boolean;
}

export interface Destination {
  ok: true;
  address: string;
  fallbacks: readonly string[];
  headers: Readonly<Record<string, string>>;
  responseHeaders: Readonly<Record<string, string>>;
  /** Only when it differs from the request's. */
  body?: Uint8Array;
  firstByte(): void;
  done(outcome: Outcome): void;
}

export interface Refusal {
  ok: false;
  status: number;
  code: string;
  message: string;
}

export type Pick = (question: Question) => Promise<Destination | Refusal>;

/** In the shape of an OpenAI error, so that client libraries show the message. */
export function errorBody({ status, code, message }: Omit<Refusal, "ok">): string {
  return JSON.stringify({ error: { message, type: code, code: status } });
}

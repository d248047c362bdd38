// What `test` saw of a few requests. The checks judge it, so it holds no behaviour.
import type { Read } from "../../core/read.ts";

export interface TrialRequest {
  /** Absent if no response came. */
  status?: number;
  /** Why no token came: the connection's error, or the start of the response. */
  failure?: string;
  /** The body is an error in JSON, as engines and the picker write them and gateways do not. */
  isApiError?: boolean;
  ttftMs?: number;
  promptTokens?: number;
  cachedTokens?: number;
  /** Missing if the picker's decisions could be read and hold none for this request. */
  decision: Read<{ id?: string; chosen?: string; refused?: string }, { state: "missing" }>;
  /** By the gateway's word, or else by whose counters moved. */
  answeredBy?: string;
}

export interface Trial {
  /** The pool's, unless only a URL was given. */
  namespace?: string;
  /** How the requests were sent, or why none could be. */
  entry: Read<{ url: string; via?: string }, never>;
  model?: string;
  /** The same prompt each time. They stop at the first that fails. */
  attempts: readonly TrialRequest[];
}

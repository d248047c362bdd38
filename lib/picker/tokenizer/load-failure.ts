export type LoadReason =
  | "no_token"
  | "bad_token"
  | "gated"
  | "forbidden"
  | "unknown_repository"
  | "unknown_revision"
  | "no_tokenizer_json"
  | "rate_limited"
  | "network"
  | "hub_error"
  | "offline"
  | "bad_path"
  | "invalid_files"
  | "no_library"
  | "crashed";

/** Why there is no tokenizer. The message names the cause and the next step, and never holds the token. */
export class LoadFailure extends Error {
  constructor(
    readonly reason: LoadReason,
    message: string,
    /** The least time to wait before the next attempt. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

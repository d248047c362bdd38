/** Why a request has no ids. It is then routed by its bytes. */
export type SkipReason =
  | "not_loaded"
  | "no_prompt"
  | "batch"
  | "unsupported"
  | "no_chat_template"
  | "template_error"
  | "too_long"
  | "busy"
  | "encode_failed";

export interface Skipped {
  skipped: SkipReason;
}

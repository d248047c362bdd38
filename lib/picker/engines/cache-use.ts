// What a request's fields mean for an engine's prefix cache.
import type { EngineName } from "../../cluster/api/choices.ts";
import type { JsonObject } from "../../core/json.ts";

const isSet = (value: unknown): boolean => value !== undefined && value !== null;

/** To give the probabilities of a prompt's own tokens, an engine has to compute all of them. */
export function skipsCache(engine: EngineName, body: JsonObject): boolean {
  if (engine === "sglang")
    return (
      Boolean(body.echo && body.logprobs && body.prompt) ||
      (body.return_logprob === true && body.logprob_start_len === 0)
    );
  // With `echo`, vLLM takes a chat's `top_logprobs`, which defaults to 0, and a completion's `logprobs`.
  const echoed = body.messages ? body.top_logprobs !== null : isSet(body.logprobs);
  return (
    isSet(body.prompt_logprobs) || isSet(body.prompt_logprob_token_ids) || (body.echo === true && echoed)
  );
}

/**
 * SGLang takes an adapter from `model: "BASE:ADAPTER"` or else from `lora_path`, and never from a bare name.
 * Its events and its list of models have the bare name. Empty for the base model.
 */
export function sglangAdapter(
  model: string,
  body: JsonObject | undefined,
  servedName: string | undefined,
): string {
  // The served name may have a colon of its own, as in s3://bucket/model.
  const isAfterServedName = servedName !== undefined && `${model}:`.startsWith(`${servedName}:`);
  const colon = isAfterServedName ? servedName.length : model.indexOf(":");
  const named = colon < 0 ? "" : model.slice(colon + 1).trim();
  return named || (typeof body?.lora_path === "string" ? body.lora_path : "");
}

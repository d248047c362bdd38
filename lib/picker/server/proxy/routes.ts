/** A list of what is allowed, because engines also have routes that put them to sleep or load files. */
const INFERENCE_PATHS = new Set([
  "/v1/chat/completions",
  "/v1/completions",
  "/v1/embeddings",
  "/v1/responses",
  "/v1/responses/input_tokens",
  "/v1/messages",
  "/v1/messages/count_tokens",
  "/v1/audio/transcriptions",
  "/v1/audio/translations",
  "/v1/rerank",
  "/v2/rerank",
  "/v1/score",
  "/rerank",
  "/score",
  "/classify",
  "/pooling",
  "/tokenize",
  "/detokenize",
]);

/** An id has no dot and no escape, so an engine cannot read it as a way to another route. */
const STORED_RESPONSE = /^(?:(?:GET|DELETE) \/v1\/responses\/[\w-]+|POST \/v1\/responses\/[\w-]+\/cancel)$/;

export function isStoredResponseRoute(method: string, path: string): boolean {
  return STORED_RESPONSE.test(`${method} ${path}`);
}

export function isInferenceRoute(method: string, path: string): boolean {
  return method === "POST" && INFERENCE_PATHS.has(path);
}

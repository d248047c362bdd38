import type { LoadSeries } from "./load.ts";

/** An F5EPP cannot name this engine. The proxy discovers it, and a pod's engine label can give it. */
export const LLAMA_CPP = "llamacpp";

/** The server exports these only with `--metrics`, and nothing of its cache. */
export const LLAMA_CPP_SERIES: LoadSeries = {
  waiting: [{ name: "llamacpp:requests_deferred", labels: {} }],
  running: [{ name: "llamacpp:requests_processing", labels: {} }],
  kvUsage: [],
  cacheTokens: [],
};

/** Without `--metrics` it still lists its slots, which say how many requests run but not how many wait. */
export const SLOTS_PATH = "/slots";

export function pageFromSlots(json: Buffer): Buffer {
  const running = json.toString().match(/"is_processing":\s*true/g)?.length ?? 0;
  return Buffer.from(`llamacpp:requests_processing ${running}\n`);
}

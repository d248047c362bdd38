// A real vLLM server on the CPU, for a tiny model with random weights. Its events listen on every
// interface, so it runs only inside the tests' network namespace.
import { expect } from "bun:test";
import { post, user } from "./chat.ts";
import { isIsolated } from "./network.ts";
import { eventually, start } from "./process.ts";

/** The `vllm` command of a build that runs on the CPU. */
const VLLM = process.env.EPP_TEST_VLLM;
export const canRunVllm = Boolean(VLLM) && isIsolated;
export const START_MS = 400_000;
export const BLOCK_SIZE = "32";

/** The environment in which a CPU build of vLLM runs on one thread, and calls nothing outside. */
export const VLLM_ON_CPU = {
  VLLM_NO_USAGE_STATS: "1",
  DO_NOT_TRACK: "1",
  HF_HUB_OFFLINE: "1",
  VLLM_TARGET_DEVICE: "cpu",
  OMP_NUM_THREADS: "1",
  VLLM_CPU_OMP_THREADS_BIND: "nobind",
  // From 0.33, each data-parallel rank otherwise wants a NUMA node of its own.
  VLLM_CPU_SIM_MULTI_NUMA: "1",
  VLLM_HOST_IP: "127.0.0.1",
  GLOO_SOCKET_IFNAME: "lo",
  TORCHDYNAMO_DISABLE: "1",
  VLLM_ENABLE_V1_MULTIPROCESSING: "0",
  VLLM_SERVER_DEV_MODE: "1",
  VLLM_ENABLE_RESPONSES_API_STORE: "1",
  PYTHONDONTWRITEBYTECODE: "",
};

/** A `config.json`, but for what depends on the tokenizer. */
export const TINY_LLAMA = {
  architectures: ["LlamaForCausalLM"],
  model_type: "llama",
  num_hidden_layers: 2,
  hidden_size: 64,
  intermediate_size: 128,
  num_attention_heads: 1,
  num_key_value_heads: 1,
  max_position_embeddings: 4096,
};

/** Streams a short reply to its end, and resolves to its usage. */
export async function ask(url, content) {
  const body = { model: "tiny", messages: [user(content)], max_tokens: 4 };
  const response = await post(url, { ...body, stream: true, stream_options: { include_usage: true } });
  const reply = await response.text();
  expect([response.status, reply]).toEqual([200, expect.stringContaining("[DONE]")]);
  return JSON.parse(reply.match(/^data: (.*"prompt_tokens".*)$/m)[1]).usage;
}

/** Serves the folder's model as `tiny`. `events` are the endpoints of `--kv-events-config`. `stack` kills it. */
export async function startVllm(stack, model, { port, events, flags = [] }) {
  const common = `--served-model-name tiny --host 127.0.0.1 --port ${port} --load-format dummy --dtype float32
    --enforce-eager --max-model-len 4096 --max-num-seqs 8 --block-size ${BLOCK_SIZE} --kv-cache-memory-bytes 67108864
    --distributed-executor-backend uni --enable-prefix-caching --enable-prompt-tokens-details --disable-uvicorn-access-log`;
  const publishing = JSON.stringify({ enable_kv_cache_events: true, publisher: "zmq", ...events });
  const args = [...common.split(/\s+/), "--kv-events-config", publishing, ...flags];
  // In a session of its own, so that its engine process can be killed with it.
  const server = start(["setsid", VLLM, "serve", model, ...args], VLLM_ON_CPU);
  const url = `http://127.0.0.1:${port}`;
  const kill = () => Bun.spawnSync(["kill", "-KILL", "--", `-${server.pid}`]) && server.exited;
  stack.defer(kill);
  const died = server.exited.then(() => Promise.reject(new Error(server.log().slice(-4000))));
  await Promise.race([
    died,
    eventually(async () => expect((await fetch(`${url}/health`)).ok).toBe(true), START_MS),
  ]);
  return {
    url,
    kill,
    tell: async (path) => expect((await fetch(url + path, { method: "POST" })).status).toBe(200),
  };
}

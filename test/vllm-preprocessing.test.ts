// Real vLLM fetches a request's media and tokenizes its whole prompt before any of its metrics move.
import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { startProxy } from "./harness/binary.ts";
import { text } from "./harness/chat.ts";
import { modelFolder } from "./harness/renderer.ts";
import { ask, canRunVllm, START_MS, startVllm, TINY_LLAMA } from "./harness/vllm.ts";

const CONTEXT = 2 ** 20;
const IMAGE = { token: "<filename>", id: 6, size: 28, patch: 14 };
const TEMPLATE = `{% for m in messages %}{% for part in m.content %}{{ part.text or "${IMAGE.token}" }}{% endfor %}\n{% endfor %}`;
const CONFIG = {
  architectures: ["LlavaForConditionalGeneration"],
  model_type: "llava",
  image_token_index: IMAGE.id,
  // A sliding window lets the CPU compute a very long prompt.
  text_config: {
    ...TINY_LLAMA,
    architectures: ["MistralForCausalLM"],
    model_type: "mistral",
    num_hidden_layers: 1,
    head_dim: 64,
    sliding_window: 128,
    max_position_embeddings: CONTEXT,
    vocab_size: 49_152,
  },
  vision_config: {
    model_type: "clip_vision_model",
    num_hidden_layers: 2,
    hidden_size: 64,
    intermediate_size: 64,
    num_attention_heads: 1,
    image_size: IMAGE.size,
    patch_size: IMAGE.patch,
  },
};
const PROCESSOR_FILES = {
  "preprocessor_config.json": {
    image_processor_type: "CLIPImageProcessor",
    size: IMAGE.size,
    crop_size: IMAGE.size,
  },
  "processor_config.json": {
    processor_class: "LlavaProcessor",
    image_token: IMAGE.token,
    patch_size: IMAGE.patch,
    num_additional_image_tokens: 1,
    vision_feature_select_strategy: "default",
  },
};
/** One grey pixel, as a portable pixmap. */
const PIXEL = "P3 1 1 255 128 128 128\n";

describe.skipIf(!canRunVllm)("a real vLLM server is not taken for hung", () => {
  setDefaultTimeout(2 * START_MS);
  const engines = new AsyncDisposableStack();
  const PROXY = ["--text-only", "--endpoints", "127.0.0.1:8000,127.0.0.1:8001"];

  /** A pod is suspected only while another answers. */
  async function amongShortChats(url, request) {
    let isWaiting = true;
    const answered = request.finally(() => {
      isWaiting = false;
    });
    for (let sent = 0; isWaiting; sent++)
      await Promise.all([ask(url, text(`short ${sent}`, 5)), Bun.sleep(100)]);
    return answered;
  }

  async function warmUp(url) {
    for (let sent = 0; sent < 20; sent++)
      await Promise.all(["a", "b"].map((seed) => ask(url, text(`${seed} ${sent}`, 100 * sent + 5))));
  }

  beforeAll(async () => {
    const model = modelFolder(TEMPLATE, { tokenizer: "smollm2", config: CONFIG });
    for (const [file, json] of Object.entries(PROCESSOR_FILES))
      await Bun.write(join(model, file), JSON.stringify(json));
    const flags = [`--max-model-len=${CONTEXT}`, `--kv-cache-memory-bytes=${2 ** 30}`];
    await Promise.all(
      [0, 1].map(async (rank) => {
        const events = { endpoint: `tcp://*:${20_080 + rank}` };
        await warmUp((await startVllm(engines, model, { port: 8000 + rank, events, flags })).url);
      }),
    );
  }, 2 * START_MS);
  afterAll(() => engines.disposeAsync());

  test("while it waits for an image", async () => {
    await using proxy = await startProxy(PROXY);
    let fetches = 0;
    using images = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      async fetch() {
        fetches++;
        await Bun.sleep(4000);
        return new Response(PIXEL);
      },
    });
    await warmUp(proxy.url);
    await amongShortChats(
      proxy.url,
      ask(proxy.url, [{ type: "image_url", image_url: { url: images.url.href } }]),
    );
    expect({ fetches, retries: (await proxy.metric("epp_proxy_retries_total")) ?? 0 }).toEqual({
      fetches: 1,
      retries: 0,
    });
  });

  test("while it tokenizes a long prompt that it has cached", async () => {
    await using proxy = await startProxy(PROXY);
    const long = text("long", 450_000);
    await ask(proxy.url, long);
    // Until the pool's usual wait has forgotten that one.
    for (let round = 0; round < 3; round++) await warmUp(proxy.url);
    const usage = await amongShortChats(proxy.url, ask(proxy.url, long));
    expect((await proxy.metric("epp_proxy_retries_total")) ?? 0).toBe(0);
    expect(usage.prompt_tokens_details.cached_tokens / usage.prompt_tokens).toBeGreaterThan(0.99);
  });
});

// The proxy before real model servers that are already running, with the official clients:
// EPP_TEST_ENGINES=127.0.0.1:8000,127.0.0.1:8001 bun test ./test/proxy-engines.test.ts
// If they want a key, give it in EPP_ENGINE_API_KEY.
import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { startProxy } from "./harness/binary.ts";
import { text, user } from "./harness/chat.ts";
import { eventually, TIMEOUT_MS } from "./harness/process.ts";

setDefaultTimeout(TIMEOUT_MS);

const { EPP_TEST_ENGINES: ENGINES, EPP_ENGINE_API_KEY: apiKey = "none" } = process.env;
const proxy = ENGINES && (await startProxy(["--endpoints", ENGINES]));
const report = async () => (await fetch(`${proxy.url}/api/v1/pools`, { proxy: false })).json();
afterAll(() => proxy?.stop());

test.skipIf(!proxy)("every real server is identified", async () => {
  const { pools, unidentified } = await report();
  expect(unidentified).toEqual([]);
  expect(pools.map(({ engine }) => engine)).not.toContain("unknown");
});

for (const { pool: model, engine } of proxy ? (await report()).pools : []) {
  describe(`${model} on ${engine}`, () => {
    const openai = new OpenAI({ baseURL: `${proxy.url}/v1`, apiKey, maxRetries: 0 });
    const anthropic = new Anthropic({ baseURL: proxy.url, apiKey, authToken: null, maxRetries: 0 });
    const chat = { model, messages: [user(text("real", 100))], max_tokens: 4 };
    const running = async () =>
      (await report()).pools
        .find(({ pool }) => pool === model)
        .endpoints.reduce((sum, each) => sum + each.running, 0);

    test("openai", async () => {
      const { data, request_id: id } = await openai.chat.completions.create(chat).withResponse();
      const { outcome } = await (await fetch(`${proxy.url}/api/v1/decisions/${id}`, { proxy: false })).json();
      expect(outcome).toMatchObject({ result: "ok", promptTokens: data.usage.prompt_tokens });
      const stream = await openai.chat.completions.create({
        ...chat,
        stream: true,
        stream_options: { include_usage: true },
      });
      expect((await Array.fromAsync(stream)).at(-1).usage.completion_tokens).toBe(4);
      const events = await openai.responses.create({
        model,
        input: "hi",
        max_output_tokens: 16,
        stream: true,
      });
      expect((await Array.fromAsync(events)).at(-1).type).toMatch(/^response\.(completed|incomplete)$/);
      const error = await openai.chat.completions.create({ model }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(OpenAI.BadRequestError);
    });

    test("anthropic", async () => {
      expect((await anthropic.messages.create(chat)).usage.output_tokens).toBe(4);
      expect((await anthropic.messages.stream(chat).finalMessage()).stop_reason).toBe("max_tokens");
    });

    test("its load is read, and a client that leaves stops its work", async () => {
      const stream = await openai.chat.completions.create({
        ...chat,
        max_tokens: 3000,
        ignore_eos: true,
        stream: true,
      });
      await eventually(async () => expect(await running()).toBe(1));
      stream.controller.abort();
      await eventually(async () => expect(await running()).toBe(0), 5000);
    });
  });
}

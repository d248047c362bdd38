import { expect, test } from "bun:test";
import { sglangAdapter, skipsCache } from "./cache-use.ts";

test.each([
  ["vllm", { prompt: "a", prompt_logprobs: 0 }, true],
  ["vllm", { prompt: "a", prompt_logprobs: null, logprobs: 1 }, false],
  ["vllm", { prompt: "a", echo: true }, false],
  ["vllm", { prompt: "a", echo: true, logprobs: 0 }, true],
  ["vllm", { messages: [], echo: true }, true],
  ["vllm", { messages: [], logprobs: true, top_logprobs: 2 }, false],
  ["sglang", { prompt: "a", prompt_logprobs: 1 }, false],
  ["sglang", { prompt: "a", echo: true, logprobs: 1 }, true],
  ["sglang", { text: "a", return_logprob: true, logprob_start_len: 0 }, true],
  ["sglang", { text: "a", return_logprob: true }, false],
])("%s skips its cache for %j: %p", (engine, body, skips) => {
  expect(skipsCache(engine, body)).toBe(skips);
});

test.each([
  ["base:sql", {}, "base", "sql"],
  ["alias: sql", { lora_path: "other" }, "base", "sql"],
  ["base", { lora_path: "sql" }, "base", "sql"],
  ["sql", {}, "base", ""],
  ["s3://bucket/base", {}, "s3://bucket/base", ""],
  ["s3://bucket/base:sql", {}, "s3://bucket/base", "sql"],
])("SGLang reads %s with %j, where it serves %s, as the adapter %j", (model, body, served, adapter) => {
  expect(sglangAdapter(model, body, served)).toBe(adapter);
});

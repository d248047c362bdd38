import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { ENGINES } from "./engines.ts";
import { LoadReader, readLoad } from "./load.ts";
import { findSamples, parseSeries } from "./metrics-page.ts";

const load = (engine, ...lines) => readLoad(Buffer.from(lines.join("\n")), ENGINES[engine].series);

test("adds up vLLM's data-parallel engines, and skips comments and longer names", () => {
  expect(
    load(
      "vllm",
      "# HELP vllm:num_requests_waiting 99",
      'vllm:num_requests_waiting{engine="0",model_name="m"} 3.0',
      'vllm:num_requests_waiting{engine="1",model_name="m"} 4.0 1700000000000',
      'vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 99',
      'vllm:kv_cache_usage_perc{engine="0"} 0.25\r',
      'vllm:kv_cache_usage_perc{engine="1"} 7.5e-1',
      'vllm:cache_config_info{block_size="16",engine="0",num_gpu_blocks="100"} 1',
    ),
  ).toEqual({
    waiting: 7,
    running: undefined,
    kvUsage: 0.5,
    cacheTokens: 1600,
    model: "m",
    blockSize: 16,
    ranks: [0, 1],
    requestsByRank: { 0: 3, 1: 4 },
    namesEveryRank: true,
  });
});

test.each([
  ['block_size="16",num_gpu_blocks="200"', 16, 3200],
  [
    'block_size="16",effective_attention_block_size="None",kv_cache_size_tokens="None",num_gpu_blocks="200"',
    16,
    3200,
  ],
  [
    'block_size="4",effective_attention_block_size="256",kv_cache_size_tokens="500",num_gpu_blocks="200"',
    256,
    1000,
  ],
])("two ranks that each say %s have blocks of %d, and %d tokens in all", (labels, blockSize, cacheTokens) => {
  const lines = [0, 1].map((rank) => `vllm:cache_config_info{${labels},engine="${rank}"} 1`);
  expect(load("vllm", ...lines)).toMatchObject({ blockSize, cacheTokens });
});

test.each(["sglang", "dynamo"])(
  "a disaggregated SGLang's other queues count as waiting, under %s",
  (engine) => {
    const queues = ["", "prefill_bootstrap_", "decode_prealloc_", "decode_transfer_"];
    const lines = queues.map((queue, index) => `sglang:num_${queue}queue_reqs{tp_rank="0"} ${2 ** index}`);
    expect(load(engine, ...lines).waiting).toBe(15);
  },
);

test("an adapter that both runs and waits is listed once", () => {
  const line =
    'vllm:lora_requests_info{max_lora="3",running_lora_adapters="a",waiting_lora_adapters="a,b"} 1';
  expect(load("vllm", line).lora).toEqual({ running: ["a"], waiting: ["b"], max: 3 });
});

test("counts a figure once where tensor-parallel ranks repeat it", () => {
  const lines = [0, 1].map((rank) => `sglang:num_queue_reqs{tp_rank="${rank}"} 5`);
  expect(load("sglang", ...lines).waiting).toBe(5);
});

test("prefers the new spelling, and falls back to the old", () => {
  const old = "vllm:gpu_cache_usage_perc 0.9";
  expect(load("vllm", old).kvUsage).toBe(0.9);
  expect(load("vllm", old, "vllm:kv_cache_usage_perc 0").kvUsage).toBe(0);
});

test.each(["sglang:", "sglang_"])("reads %s series, by rank and whatever the priorities", (prefix) => {
  const lines = [
    'num_queue_reqs{model_name="m",dp_rank="0",priority=""} 5',
    'num_queue_reqs{model_name="m",dp_rank="0",priority="1"} 3',
    'num_queue_reqs{model_name="m",dp_rank="1",priority=""} 2',
    'page_size{dp_rank="0"} 64',
    'num_pages{dp_rank="0"} 10',
    'num_pages{dp_rank="1"} 10',
  ];
  expect(load("sglang", ...lines.map((line) => prefix + line))).toEqual({
    waiting: 7,
    cacheTokens: 1280,
    model: "m",
    blockSize: 64,
    ranks: [0, 1],
    requestsByRank: { 0: 5, 1: 2 },
    namesEveryRank: false,
  });
});

test("reads an older SGLang's model and cache labels", () => {
  expect(
    load(
      "sglang",
      'sglang:token_usage{name="m"} 0.5',
      'sglang:cache_config_info{page_size="1",num_pages="9"} 1',
    ),
  ).toEqual({ kvUsage: 0.5, model: "m", blockSize: 1, cacheTokens: 9 });
});

test.each(["", "kvstats_"])("reads Dynamo's own %sseries, unless the engine's are there", (infix) => {
  const own = [
    'dynamo_component_inflight_requests{dynamo_endpoint="generate",model="m",worker_id="ffffffffffffffff"} 3',
    `dynamo_component_${infix}gpu_cache_usage_percent{dp_rank="0"} 0.25`,
  ];
  expect(load("dynamo", ...own)).toEqual({
    running: 3,
    kvUsage: 0.25,
    model: "m",
    workerId: "18446744073709551615",
    ranks: [0],
  });
  expect(load("dynamo", ...own, "sglang:token_usage 0.5").kvUsage).toBe(0.5);
});

test("takes the adapters from the newest of vLLM's samples", () => {
  const sample = (running, time) =>
    `vllm:lora_requests_info{max_lora="2",running_lora_adapters="${running}",waiting_lora_adapters=""} ${time}`;
  expect(load("vllm", sample("a", 1.7e9), sample("b,c", 1.8e9), sample("", 1.6e9)).lora).toEqual({
    running: ["b", "c"],
    waiting: [],
    max: 2,
  });
});

test("a reader that remembers the page agrees with one that does not, as lines move, come and go", () => {
  const page = fc
    .record({ above: fc.nat(600), ranks: fc.nat(3), value: fc.nat(), old: fc.boolean() })
    .map(({ above, ranks, value, old }) => {
      const family = (name) =>
        Array.from(
          { length: ranks },
          (_, rank) => `vllm:${name}{engine="${rank}",model_name="a/model"} ${value}`,
        );
      const usage = family(old ? "gpu_cache_usage_perc" : "kv_cache_usage_perc");
      const lines = ["#".repeat(above), ...family("num_requests_waiting"), ...usage, "#".repeat(600 - above)];
      return Buffer.from(lines.join("\n"));
    });
  forAll([fc.array(page)], (pages) => {
    const reader = new LoadReader();
    const { series } = ENGINES.vllm;
    for (const bytes of pages) expect(reader.read(bytes, series)).toEqual(readLoad(bytes, series));
  });
});

test("whatever the page holds, a figure is unknown or in range", () => {
  const value = fc.oneof(fc.string(), fc.double().map(String), fc.constantFrom("+Inf", "NaN", "None"));
  const line = fc
    .tuple(fc.constantFrom("num_requests_waiting", "kv_cache_usage_perc"), fc.nat(2), value)
    .map(([name, rank, text]) => `vllm:${name}{engine="${rank}"} ${text}`);
  forAll([fc.array(fc.oneof(line, fc.string()))], (lines) => {
    const { waiting = 0, kvUsage = 0 } = load("vllm", ...lines);
    expect(waiting).toBeGreaterThanOrEqual(0);
    expect(waiting).toBeLessThan(Number.POSITIVE_INFINITY);
    expect(kvUsage).toBeGreaterThanOrEqual(0);
    expect(kvUsage).toBeLessThanOrEqual(1);
  });
});

test("reads back any label value", () => {
  const text = fc.string({ unit: fc.constantFrom(...'a é"\\\n{},=') });
  forAll([text, text, fc.nat()], (first, second, value) => {
    const labels = `{a=${JSON.stringify(first)},b=${JSON.stringify(second)},}`;
    const page = Buffer.from(`m{a="other"} 1\nm${labels} ${value}\n`);
    const series = { name: "m", labels: { a: first } };
    expect(findSamples(page, series)).toEqual([{ labels: { a: first, b: second }, value }]);
    expect(parseSeries(`m${labels}`)).toEqual({ name: "m", labels: { a: first, b: second } });
  });
});

test.each(["", "1m", "m{a=b}", 'm{a!="b"}', 'm{a="b"'])("%j is not a series", (text) => {
  expect(parseSeries(text)).toBeUndefined();
});

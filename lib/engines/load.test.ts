import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../test/harness/property.ts";
import { ENGINES } from "./engines.ts";
import { readLoad } from "./load.ts";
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
  ).toEqual({ waiting: 7, running: undefined, kvUsage: 0.5, cacheTokens: 1600 });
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

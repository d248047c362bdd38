import { expect, mock, test } from "bun:test";
import { SILENT } from "../../core/log.ts";
import { generatePoolConfig } from "../config/generate.ts";
import { mergeConfig } from "../config/merge.ts";
import { resolveOptions } from "./options.ts";

const SHAPE = { engine: "vllm", mode: "aggregated", blockSize: 16, refreshMs: 50 };
const NATS = "nats://127.0.0.1:4222";
const prefixScorer = (parameters) => ({ type: "prefix-cache-scorer", parameters });

test.each([
  [{}, undefined],
  [{ engine: "dynamo", mode: "disaggregated", natsURL: NATS, tokenizer: {} }, undefined],
  [{ engine: "dynamo", tokenizer: {} }, "has no natsURL"],
  [{ natsURL: NATS }, "natsURL is not used"],
  [{ natsURL: NATS, config: { plugins: [{ type: "zmq-wire" }, { type: "dynamo-wire" }] } }, "keep one wire"],
  [{ mode: "disaggregated", config: { plugins: [] } }, "picks no prefill endpoint"],
  [{ config: { plugins: [], flowControl: { maxRequests: 9 } } }, "add flowControl to featureGates"],
])("a setting of %j that has no effect is logged", (options, message) => {
  const warn = mock();
  resolveOptions({ ...options, logger: { ...SILENT, warn } });
  expect(warn.mock.calls).toEqual(message ? [[{}, expect.stringContaining(message)]] : []);
});

test("the mode is what pool.yaml does", () => {
  expect(resolveOptions({ config: generatePoolConfig({ ...SHAPE, mode: "disaggregated" }) }).mode).toBe(
    "disaggregated",
  );
  expect(resolveOptions({ mode: "disaggregated", config: generatePoolConfig(SHAPE) }).mode).toBe(
    "aggregated",
  );
});

test.each([
  [16, {}, 4096, 500_000],
  [1, {}, 4096, 500_000],
  [1, { blockSizeTokens: 1, maxPrefixBlocksToMatch: 9000 }, 9000, 500_000],
  [16, { blockSizeTokens: 64, maxPrefixTokensToMatch: 6400, lruCapacityPerServer: 10 }, 6400, 640],
])(
  "with blocks of %d tokens, %j compares %d and remembers %d",
  (blockSize, parameters, compared, remembered) => {
    const { index } = resolveOptions({ blockSize, config: { plugins: [prefixScorer(parameters)] } });
    expect([index.maxPrefixBlocks * blockSize, index.blocksPerEndpoint * blockSize]).toEqual([
      compared,
      remembered,
    ]);
  },
);

test("a second prefix plugin changes only what it sets", () => {
  const config = mergeConfig(generatePoolConfig(SHAPE), {
    plugins: [prefixScorer({ maxBlocks: 5000 })],
  }).value;
  expect(resolveOptions({ config }).index).toEqual({ ...resolveOptions({}).index, maxBlocks: 5000 });
});

test("parameters for an embedder's scorer are refused, since it would never see them", () => {
  const config = { plugins: [{ type: "mine", parameters: { depth: 1 } }] };
  expect(() => resolveOptions({ config, scorers: { mine: () => [] } })).toThrow("is given no parameters");
});

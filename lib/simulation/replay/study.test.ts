import { expect, test } from "bun:test";
import { generatePoolConfig } from "../../picker/config/generate.ts";
import { plain } from "../../ui/print/style.ts";
import { configuredPolicy } from "./configured-policy.ts";
import { POLICIES } from "./policies.ts";
import { formatStudy } from "./print.ts";
import { study } from "./study.ts";

/** One request at a time, each of 100 ms, so a pod serves ten a second. */
const ENGINE = {
  maxRunning: 1,
  prefillTokensPerSecond: 10_000,
  prefillHalvingTokens: Number.POSITIVE_INFINITY,
  stepMs: 0,
  stepMsPerSequence: 0,
};

const steady = (length, gapMs) =>
  Array.from({ length }, (_, i) => ({
    at: i * gapMs,
    promptTokens: 1000,
    outputTokens: 1,
    keys: [],
    blockTokens: 512,
  }));

function run(requests, { policy = POLICIES["round-robin"], ...options } = {}) {
  const result = study(
    { requests, notes: [] },
    {
      policies: new Map([["it", policy]]),
      objectives: { ttftMs: 150, tpotMs: 50 },
      speed: 1,
      spreadMs: 0,
      engine: ENGINE,
      ...options,
    },
  );
  const text = formatStudy(result, 200).map(plain).join("\n");
  expect(text).not.toMatch(/NaN|undefined|Infinity/);
  return { ...result.policies[0], text };
}

test("capacity is the rate at which the pods are just busy", () => {
  const { capacity, text } = run(steady(200, 1000), { pods: 2, findsCapacity: true });
  expect(capacity).toBeWithin(19.8, 20.2);
  expect(text).toMatch(/^it +(19\.\d|20(\.\d)?)x/m);
});

test("the pods needed follow the rate, and the slowest of a mixed fleet under round robin", () => {
  expect(run(steady(200, 21)).pods).toBe(5);
  expect(run(steady(200, 21), { speed: 2 }).pods).toBe(10);
  expect(run(steady(200, 21), { slowdowns: [1, 1.4] }).pods).toBe(7);
});

test("objectives that nothing meets, or that anything meets, are told apart from an answer", () => {
  const [strict, loose] = [50, 60_000].map((ttftMs) => ({ objectives: { ttftMs, tpotMs: 50 } }));
  const capacity = { pods: 1, findsCapacity: true };
  expect(run(steady(20, 1000), strict)).toMatchObject({
    pods: null,
    text: expect.stringContaining("only 0% meet"),
  });
  expect(run(steady(20, 1000), { ...strict, ...capacity })).toMatchObject({ capacity: 0, attainment: 0 });
  expect(run(steady(20, 1000), { ...loose, ...capacity })).toMatchObject({
    isLowerBound: true,
    text: expect.stringContaining("too short for queues to build"),
  });
});

test("requests at one instant need pods, but have no rate", () => {
  expect(run(steady(10, 0)).pods).toBe(9);
  expect(() => run(steady(10, 0), { pods: 1, findsCapacity: true })).toThrow("one instant");
});

test("a request that no cache holds is left out, unless there are many", () => {
  const requests = steady(20, 1000).with(3, { ...steady(1, 0)[0], promptTokens: 5000 });
  expect(run(requests, { pods: 2, cacheTokens: [9000, 2000] }).text).toContain("Left out 1 request longer");
  expect(() => run(requests, { cacheTokens: [1000] })).toThrow("--cache-tokens");
});

test("a configuration that a replay cannot run is refused, and one that it runs in part says so", () => {
  const { policy } = configuredPolicy({
    plugins: [{ type: "label-selector-filter", parameters: { matchLabels: { zone: "a" } } }],
  }).value;
  expect(() => run(steady(2, 1), { policy })).toThrow("it: its filters leave no pod");
  const queued = configuredPolicy({ featureGates: ["flowControl"], plugins: [{ type: "queue-scorer" }] });
  expect(queued.value.unsimulated).toEqual([expect.stringContaining("flow control")]);
  const split = generatePoolConfig({ engine: "vllm", mode: "disaggregated", blockSize: 16, refreshMs: 50 });
  expect(configuredPolicy(split).problems[0].message).toContain("picks pods to prefill");
});

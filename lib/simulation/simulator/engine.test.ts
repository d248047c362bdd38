import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { PrefixIndex } from "../../picker/cache/prefix-index.ts";
import { Engine, jobOf, SMALL_MODEL } from "./engine.ts";
import { seeded, words } from "./text.ts";
import { idsOf } from "./tokenizer.ts";

const prompt = (seed, length) => idsOf(words(seeded(seed), length));

/** Runs the prompts together, in virtual time. Gives each one's cached tokens and time to first token. */
function run(engine, ...prompts) {
  let now = 0;
  const results = prompts.map((tokens) => {
    const result = {};
    const onToken = (index, cached) => index === 0 && Object.assign(result, { cached, ttft: now });
    engine.submit({ ...jobOf(tokens, idsOf(["a", "b"]), 16), onToken });
    return result;
  });
  for (let step = engine.step(); step; step = engine.step()) {
    now += step.durationMs;
    step.finish();
  }
  return results;
}

test("a cached prefix is counted in whole blocks, and saves its prefill time", () => {
  const engine = new Engine(SMALL_MODEL);
  const [cold] = run(engine, prompt("a", 1210));
  const [warm] = run(engine, prompt("a", 1210));
  expect([cold.cached, warm.cached]).toEqual([0, 1200]);
  expect(cold.ttft - warm.ttft).toBeCloseTo((1000 * 1200) / SMALL_MODEL.prefillTokensPerSecond);
});

test("a full cache evicts the oldest prompt, from its end", () => {
  const engine = new Engine({ ...SMALL_MODEL, cacheTokens: 256 });
  run(engine, prompt("a", 161));
  run(engine, prompt("b", 161));
  // The second took 11 of the 16 blocks, with the one that it had only begun.
  expect(run(engine, prompt("a", 161))[0].cached).toBe(80);
});

test("a request waits while the running ones leave no room for it", () => {
  const [first, second] = run(
    new Engine({ ...SMALL_MODEL, cacheTokens: 256 }),
    prompt("a", 200),
    prompt("b", 200),
  );
  expect(second.ttft).toBeGreaterThan(2 * first.ttft);
  const together = run(new Engine(SMALL_MODEL), prompt("a", 200), prompt("b", 200));
  expect(together[0].ttft).toBe(together[1].ttft);
});

test("replies that outgrow the cache begin together, and the later one gives way until the earlier has ended", () => {
  const engine = new Engine({ ...SMALL_MODEL, cacheTokens: 256 });
  const tokens = [];
  for (const seed of ["a", "b"]) {
    const onToken = (index, cached) => tokens.push({ seed, index, cached });
    engine.submit({ ...jobOf(prompt(seed, 100), prompt(`${seed}'s reply`, 100), 16), onToken });
  }
  for (let step = engine.step(); step; step = engine.step()) step.finish();
  // Each has 128 tokens in the cache when it emits its 29th.
  expect(tokens.map(({ seed }) => seed).join("")).toBe("ab".repeat(29) + "a".repeat(71) + "b".repeat(71));
  expect(tokens.at(-1)).toEqual({ seed: "b", index: 99, cached: 0 });
  expect(engine.totals).toMatchObject({ promptTokens: 200, firstTokens: 2, finished: 2 });
});

test("every reply ends whole, and the cache is never overfilled, however jobs come and are cancelled", () => {
  const job = fc.tuple(
    fc.constantFrom("a", "b"),
    fc.integer({ min: 1, max: 150 }),
    fc.integer({ min: 1, max: 100 }),
    fc.boolean(),
  );
  forAll(
    [fc.array(job, { size: "medium" }), fc.boolean()],
    (sizes, asyncScheduling) => {
      const engine = new Engine({
        ...SMALL_MODEL,
        cacheTokens: 256,
        prefillTokensPerStep: 64,
        asyncScheduling,
      });
      const step = () => {
        const batch = engine.step();
        batch?.finish();
        expect(engine.load.kvUsage).toBeWithin(0, 1.001);
        return batch;
      };
      const emitted = sizes.map(() => 0);
      for (const [index, [seed, promptTokens, outputTokens, isCancelled]] of sizes.entries()) {
        const onToken = () => ++emitted[index] === 1 && isCancelled && engine.remove(each);
        const each = { ...jobOf(prompt(seed, promptTokens), prompt(index, outputTokens), 16), onToken };
        engine.submit(each);
        step();
      }
      while (step());
      expect(emitted).toEqual(
        sizes.map(([, , outputTokens, isCancelled]) => (isCancelled ? 1 : outputTokens)),
      );
      expect(engine.load).toEqual({ waiting: 0, running: 0, kvUsage: 0 });
    },
    50,
  );
});

test("requests with one prefix compute it once and hold it once, even in one step", () => {
  const [first, second] = run(
    new Engine({ ...SMALL_MODEL, cacheTokens: 256 }),
    prompt("a", 200),
    prompt("a", 200),
  );
  expect(second).toEqual({ cached: 192, ttft: first.ttft });
});

test("attention slows the end of a prompt", () => {
  const model = { ...SMALL_MODEL, stepMs: 0, stepMsPerSequence: 0, prefillHalvingTokens: 3000 };
  expect(run(new Engine(model), prompt("a", 6000))[0].ttft).toBeCloseTo(2 * 500);
});

test.each([
  [true, 3],
  [false, 2],
])(
  "where async scheduling is %p, a request that comes in the first step is answered by step %d",
  (asyncScheduling, expected) => {
    const engine = new Engine({ ...SMALL_MODEL, asyncScheduling });
    let [steps, answeredIn] = [1, undefined];
    engine.submit({ ...jobOf(prompt("a", 10), prompt("reply", 10), 16), onToken() {} });
    const first = engine.step();
    engine.submit({ ...jobOf(prompt("b", 10), idsOf(["a"]), 16), onToken: () => (answeredIn = steps) });
    for (let step = first; step; step = engine.step(), steps++) step.finish();
    expect(answeredIn).toBe(expected);
  },
);

test("a long prompt shows in the gauges after each step, and in the counters with its first token", () => {
  const engine = new Engine({ ...SMALL_MODEL, cacheTokens: 1000, prefillTokensPerStep: 100 });
  engine.submit({ ...jobOf(prompt("a", 300), idsOf(["a", "b"]), 16), onToken() {} });
  const seen = Array.from({ length: 4 }, () => {
    const step = engine.step();
    const during = [engine.load.running, engine.load.kvUsage, engine.totals.promptTokens];
    step.finish();
    return during;
  });
  expect(seen).toEqual([
    [0, 0, 0],
    [1, 0.2, 0],
    [1, 0.3, 0],
    [1, 0.301, 300],
  ]);
});

test("reports its load, and frees what a cancelled request held", () => {
  const engine = new Engine({ ...SMALL_MODEL, cacheTokens: 400, maxRunning: 1 });
  const jobs = ["a", "b"].map((seed) => ({
    ...jobOf(prompt(seed, 100), idsOf(["a", "b"]), 16),
    onToken() {},
  }));
  for (const job of jobs) engine.submit(job);
  engine.step().finish();
  expect(engine.load).toEqual({ waiting: 1, running: 1, kvUsage: 0.25 });
  for (const job of jobs) engine.remove(job);
  expect(engine.step()).toBeUndefined();
  expect(engine.load).toEqual({ waiting: 0, running: 0, kvUsage: 0 });
});

test("an index that hears its events predicts every hit, through evictions", () => {
  const turns = fc.array(fc.tuple(fc.constantFrom("a", "b", "c"), fc.integer({ min: 1, max: 9 })), {
    size: "medium",
  });
  forAll(
    [turns],
    (turns) => {
      const index = new PrefixIndex();
      const engine = new Engine({ ...SMALL_MODEL, cacheTokens: 256 }, (events) => {
        expect(index.apply(engine, events, 0)).toEqual([]);
      });
      index.setEndpoints([engine]);
      for (const [seed, blocks] of turns) {
        const tokens = prompt(seed, 16 * blocks + 1);
        const predicted = index
          .lookup({ at: 0, model: "", cacheSalt: "", parts: [], tokens })
          .cachedTokens(engine);
        expect(run(engine, tokens)[0].cached).toBe(predicted);
      }
    },
    50,
  );
});

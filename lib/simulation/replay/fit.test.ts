// These show that the fit recovers the simulator's own speeds. `bun run bench fidelity` tries it on real vLLM.
import { expect, test } from "bun:test";
import { between, seeded } from "../simulator/text.ts";
import { DEFAULT_POD, slower } from "./engine-model.ts";
import { fitEngines } from "./fit.ts";
import { Timeline } from "./timeline.ts";
import { VirtualPod } from "./virtual-pod.ts";

const ENGINE = {
  ...DEFAULT_POD,
  cacheTokens: 50_000,
  prefillTokensPerSecond: 5000,
  stepMs: 20,
  stepMsPerSequence: 1,
};
const OVERHEAD_MS = 30;

/** What the picker would record of one pod. Each time is off by up to `jitter`. */
function recorded(pod, model, { gapMs = 500, isStreamed = true, jitter = 0.1, longestCached = 0 } = {}) {
  const random = seeded(pod);
  const time = new Timeline();
  const engine = new VirtualPod({ ...model, blockSize: 2 ** 30 }, time);
  const requests = Array.from({ length: 100 }, () => {
    time.runUntil(time.now - gapMs * Math.log(random()));
    const [at, newTokens, outputTokens] = [time.now, between(random, 50, 2000), between(random, 10, 50)];
    const cachedTokens = longestCached && between(random, 0, longestCached);
    const promptTokens = cachedTokens + newTokens;
    const measured = { pod, podCacheTokens: model.cacheTokens, cachedTokens, waitMs: 0, isComplete: true };
    const noise = 1 + jitter * (2 * random() - 1);
    const onToken = (token) => {
      measured.totalMs = noise * (OVERHEAD_MS + time.now - at);
      if (token === 0 && isStreamed) measured.ttftMs = measured.totalMs;
    };
    engine.submit({
      promptTokens,
      outputTokens,
      knownTokens: cachedTokens,
      blocks: { hashes: [], tokens: [] },
      onToken,
    });
    return { at, promptTokens, outputTokens, measured };
  });
  time.runUntil(Number.POSITIVE_INFINITY);
  return requests;
}

function expectNear(fitted, model, tolerance) {
  expect(Math.abs(fitted.prefillTokensPerSecond / model.prefillTokensPerSecond - 1)).toBeLessThan(tolerance);
  const stepOf = ({ stepMs, stepMsPerSequence }) => stepMs + 3 * stepMsPerSequence;
  expect(Math.abs(stepOf(fitted) / stepOf(model) - 1)).toBeLessThan(tolerance);
}

test.each([true, false])(
  "an even fleet is fitted as one kind of pod, where streaming is %p",
  (isStreamed) => {
    const { pods } = fitEngines(
      ["a", "b"].flatMap((pod) => recorded(pod, ENGINE, { isStreamed })),
      {},
    );
    expect(pods[1]).toBe(pods[0]);
    expect(pods[0]).toMatchObject({ cacheTokens: 50_000, maxRunning: DEFAULT_POD.maxRunning });
    expectNear(pods[0], ENGINE, 0.1);
  },
);

test("a slower pod is a kind of its own", () => {
  const slow = slower(ENGINE, 2);
  const { pods } = fitEngines([...recorded("a", slow, { gapMs: 1000 }), ...recorded("b", ENGINE)], {});
  expectNear(pods[0], ENGINE, 0.1);
  expectNear(pods[1], slow, 0.1);
});

test("a limit on the batch is not taken for slow prefill", () => {
  const { pods } = fitEngines(recorded("a", { ...ENGINE, maxRunning: 3 }, { jitter: 0.005 }), {});
  expect(pods[0].maxRunning).toBe(3);
  expectNear(pods[0], ENGINE, 0.1);
});

test("nor is a wait for room in the cache", () => {
  const { pods } = fitEngines(recorded("a", { ...ENGINE, cacheTokens: 3000 }, { jitter: 0.005 }), {});
  expectNear(pods[0], ENGINE, 0.1);
});

test("nor is the time to tokenize what is cached", () => {
  const engine = { ...ENGINE, cacheTokens: 1_000_000, tokenizeTokensPerSecond: 100_000 };
  const { pods } = fitEngines(recorded("a", engine, { gapMs: 3000, longestCached: 100_000 }), {});
  expect(pods[0].tokenizeTokensPerSecond).toBeWithin(85_000, 115_000);
  expectNear(pods[0], ENGINE, 0.15);
});

test("a figure that is given stands, and a few requests are not fitted", () => {
  expect(fitEngines(recorded("a", ENGINE), { stepMs: 7, maxRunning: 64 }).pods[0].stepMs).toBe(7);
  expect(fitEngines(recorded("a", ENGINE).slice(0, 10), {})).toBeUndefined();
});

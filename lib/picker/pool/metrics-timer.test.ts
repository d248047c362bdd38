import { describe, expect, test } from "bun:test";
import { DEFAULT_POD, slower } from "../../simulation/replay/engine-model.ts";
import { Timeline } from "../../simulation/replay/timeline.ts";
import { VirtualPod } from "../../simulation/replay/virtual-pod.ts";
import { prefillMs } from "../../simulation/simulator/engine.ts";
import { between, seeded } from "../../simulation/simulator/text.ts";
import { PrefixIndex } from "../cache/prefix-index.ts";
import { ENGINES } from "../engines/engines.ts";
import { readTotals } from "../engines/load.ts";
import { resolveOptions } from "../router/options.ts";
import { prefillWork } from "../scheduler/engine-speed.ts";
import { Dispatcher } from "./dispatcher.ts";
import { TrackedEndpoint } from "./endpoint.ts";

/**
 * One simulated engine, behind a gateway that shows the picker no response.
 * `pageOf` writes its metrics from the times to each reply's first token, or to `lateToken` if it is not streamed.
 */
function unseenPod({ slowdown = 1, hasCounters = true, pageOf = undefined, lateToken = 50 } = {}) {
  const setup = resolveOptions({});
  const [time, random, index] = [new Timeline(), seeded("unseen"), new PrefixIndex(setup.index)];
  // One block, as these prompts share nothing.
  const model = { ...slower(DEFAULT_POD, slowdown), blockSize: DEFAULT_POD.cacheTokens };
  const pod = new VirtualPod(model, time);
  const endpoint = new TrackedEndpoint({ address: "127.0.0.1:1" });
  const { profiles } = setup.routing;
  const dispatcher = new Dispatcher({ profiles, index, requiresStages: false, visibleAfterMs: 100 });
  index.setEndpoints([endpoint]);
  dispatcher.setEndpoints([endpoint]);
  const seconds = { true: [], false: [] };
  const counters = {
    num_requests_total: 0,
    generation_tokens_total: 0,
    inter_token_latency_seconds_sum: 0,
    inter_token_latency_seconds_count: 0,
  };
  const page = () =>
    pageOf(seconds) +
    Object.entries(counters)
      .map(([name, value]) => `sglang:${name} ${value}\n`)
      .join("");
  const totals = () => (pageOf ? readTotals(Buffer.from(page()), ENGINES.sglang.series) : pod.totals);
  (function scrape(turn) {
    dispatcher.observe(endpoint, pod.metrics, time.now);
    if (turn % 20 === 0) endpoint.observeTotals(hasCounters ? totals() : {}, time.now);
    dispatcher.review(time.now);
    time.after(50, () => scrape(turn + 1));
  })(0);

  let serial = 0;
  function pick(promptTokens, asksForStream = true) {
    const at = time.now;
    const prefix = index.lookup({
      at,
      model: "m",
      cacheSalt: `${serial++}`,
      parts: ["four".repeat(promptTokens)],
    });
    const request = { at, model: "m", headers: {}, priority: 0, hasMedia: false, isStreamed: false, prefix };
    dispatcher.dispatch({ ...request, asksForStream }, [endpoint]).finish({ unobserved: true }, at);
  }
  function compute(promptTokens, outputTokens = 200, isStreamed = true) {
    const timedTo = isStreamed ? 1 : Math.min(lateToken, outputTokens);
    let since = time.now;
    const onToken = (index) => {
      if (index + 1 === timedTo) {
        seconds[isStreamed].push((time.now - since) / 1000);
        since = time.now;
      }
      if (index + 1 < outputTokens) return;
      counters.num_requests_total++;
      counters.generation_tokens_total += outputTokens;
      counters.inter_token_latency_seconds_sum += (time.now - since) / 1000;
      counters.inter_token_latency_seconds_count += outputTokens - timedTo;
    };
    pod.submit({ promptTokens, outputTokens, blocks: { hashes: [], tokens: [] }, onToken });
  }
  const wait = (ms) => time.runUntil(time.now + ms);
  return {
    endpoint,
    pick,
    compute,
    wait,
    now: () => time.now,
    /** `refused` and `foreign` are the shares that only the picker, or only the engine, knows of. */
    run(count, { gapMs, refused = 0, foreign = 0, whole = 0, outputTokens = 200, promptTokens = 0 }) {
      for (let sent = 0; sent < count; sent++) {
        wait(-gapMs * Math.log(1 - random()));
        const [tokens, fate] = [
          promptTokens || between(random, 200, random() < 0.2 ? 12_000 : 2000),
          random(),
        ];
        if (fate >= foreign) pick(tokens, fate >= whole);
        if (fate < 1 - refused) compute(tokens, outputTokens, fate >= whole);
      }
    },
    backlog: () => endpoint.prefill.tokensAt(time.now),
    /** The believed time for a prompt of 8,000 tokens, over the real one. With no cache hits, only the sum shows. */
    error: () =>
      (endpoint.speed.tokenizingMs(8000) + endpoint.speed.prefillMs(prefillWork(0, 8000))) /
      (8e6 / model.tokenizeTokensPerSecond + prefillMs(model, 0, 8000)),
  };
}

describe.each([
  ["a fast, busy", 0.2, 50],
  ["a busy", 1, 250],
  ["a quiet", 1, 5000],
  ["a slow", 10, 3000],
])("%s engine's speed is learned from its counters", (_, slowdown, gapMs) => {
  test.each([
    ["to a tenth", {}, 1.1],
    ["though it refuses a fifth of the requests", { refused: 0.2 }, 1.5],
    ["though a fifth come from elsewhere", { foreign: 0.2 }, 1.5],
  ])("%s", (_, faults, factor) => {
    const pod = unseenPod({ slowdown });
    pod.run(Math.max(150, 75_000 / gapMs), { gapMs, ...faults });
    expect(pod.error()).toBeWithin(1 / factor, factor);
  });
});

test("a long prompt stays in the backlog while it is computed, and no longer", () => {
  const pod = unseenPod();
  pod.compute(10, 10_000);
  pod.wait(1000);
  pod.pick(200_000);
  pod.compute(200_000);
  pod.wait(10_000);
  expect(pod.backlog()).toBeGreaterThan(prefillWork(0, 200_000) / 2);
  pod.wait(23_000);
  expect(pod.backlog()).toBe(0);
});

describe("a huge prompt that the engine refuses leaves the backlog", () => {
  test("when the engine is seen to be empty", () => {
    const pod = unseenPod();
    pod.pick(1_000_000);
    pod.wait(2000);
    expect(pod.backlog()).toBe(0);
  });

  test("when a later one has its first token", () => {
    const pod = unseenPod();
    pod.compute(10, 10_000);
    pod.wait(2000);
    pod.pick(1_000_000);
    pod.wait(2000);
    pod.run(1, { gapMs: 1 });
    pod.wait(2000);
    expect([pod.backlog(), pod.endpoint.load.running]).toEqual([0, 1]);
  });
});

test("with no counters, a prior that is far too slow builds no backlog", () => {
  const pod = unseenPod({ slowdown: 0.2, hasCounters: false });
  pod.run(500, { gapMs: 50 });
  expect(pod.endpoint.prefill.prompts).toBeLessThan(10);
  expect(pod.endpoint.speed.samples).toBe(0);
});

describe("SGLang times a reply that is not streamed to its 50th token", () => {
  const series = (labels, seconds) =>
    seconds.length === 0
      ? ""
      : `sglang:time_to_first_token_seconds_sum{${labels}} ${seconds.reduce((sum, each) => sum + each)}\n` +
        `sglang:time_to_first_token_seconds_count{${labels}} ${seconds.length}\n`;
  const labelled = (seconds) =>
    series('is_streaming="true"', seconds.true) + series('is_streaming="false"', seconds.false);
  const unlabelled = (seconds) => series('model_name="m"', [...seconds.true, ...seconds.false]);

  describe.each([
    // A third of its time for a prompt is tokenizing, so short prompts overtake long ones.
    ["a fast, busy", 0.2, 50, 1.15],
    ["a slow", 10, 3000, 1],
  ])("%s engine's speed is learned", (_, slowdown, gapMs, slack) => {
    test.each([
      ["from streams", {}, {}, 1.1],
      ["from as many streams as whole replies", {}, { whole: 0.5 }, 1.15],
      ["from streams among whole replies", {}, { whole: 0.9 }, 1.15],
      ["with no streams", {}, { whole: 1 }, 1.15],
      ["from replies that end before that token", {}, { whole: 1, outputTokens: 10 }, 1.15],
      ["from replies of one token", {}, { whole: 1, outputTokens: 1 }, 1.3],
      ["from series that do not tell streams apart", { pageOf: unlabelled }, { whole: 0.5 }, 1.2],
      ["roughly, if it is set to time the first token", { lateToken: 1 }, { whole: 1 }, 1.5],
      ["roughly, if it is set to time the last", { lateToken: 200 }, { whole: 1 }, 1.5],
    ])("%s", (_, engine, traffic, factor) => {
      const pod = unseenPod({ slowdown, pageOf: labelled, ...engine });
      pod.run(Math.max(150, 75_000 / gapMs), { gapMs, ...traffic });
      expect(pod.error()).toBeWithin(1 / (slack * factor), slack * factor);
      expect(pod.endpoint.prefill.prompts).toBeLessThan(10);
    });
  });

  test("in one count for both kinds, a stream is not mistaken for a whole reply that was sent before it", () => {
    const pod = unseenPod({ slowdown: 10, pageOf: unlabelled });
    for (let round = 0; round < 100; round++) {
      pod.run(1, { gapMs: 0, whole: 1, promptTokens: 200 });
      pod.wait(200);
      pod.run(1, { gapMs: 0, promptTokens: 1000 });
      pod.wait(15_000);
    }
    expect(pod.error()).toBeWithin(1 / 1.3, 1.3);
  });

  test("the tokens before it count toward the length of replies", () => {
    const pod = unseenPod({ pageOf: labelled });
    pod.run(50, { gapMs: 1000, whole: 1, outputTokens: 80 });
    const { outputTokens, replies } = pod.endpoint.recent;
    expect(outputTokens.sumAt(pod.now()) / replies.sumAt(pod.now())).toBeCloseTo(80);
  });

  test.each([
    ["no reply is streamed", labelled, 1],
    ["its series do not tell streams apart", unlabelled, 0.5],
  ])("where %s, no time to first token is reported", (_, pageOf, whole) => {
    const pod = unseenPod({ pageOf });
    pod.run(100, { gapMs: 250, whole });
    expect(pod.endpoint.responses.report().ttftMs).toBeUndefined();
  });
});

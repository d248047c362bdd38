import { describe, expect, test } from "bun:test";
import { PluginSet } from "../../../config/plugin-set.ts";
import { EngineSpeed } from "../../engine-speed.ts";
import { PrefillQueue } from "../../prefill-queue.ts";
import { RecentTraffic } from "../../recent-traffic.ts";

const scorer = (parameters = {}) =>
  new PluginSet([{ type: "first-token-scorer", parameters }], { engine: "vllm" }).named(
    "first-token-scorer",
    [],
    "plugin",
  );

const pod = (ahead, cached, inFlight = 0, more = {}) => ({
  cached,
  inFlight,
  inFlightTokens: 0,
  unaccounted: 0,
  prefill: { tokensAt: () => ahead, prompts: 0 },
  speed: new EngineSpeed(),
  recent: new RecentTraffic(),
  ...more,
});
const request = { at: 0, prefix: { promptTokens: 10_000, cachedTokens: ({ cached }) => cached } };
const winner = (endpoints, { plugin = scorer() } = {}) => plugin.score(request, endpoints).indexOf(1);

/** A pod that has been seen to take `factor` times as long as the prior says. */
function measured(factor, samples = 20) {
  const [speed, prior] = [new EngineSpeed(), new EngineSpeed()];
  const work = { prefillWork: 3000, steps: 40, requests: 1, contextTokens: 0 };
  const tookMs = factor * (prior.prefillMs(3000) + 40 * prior.stepMs(1, 0));
  for (let i = 0; i < samples; i++) speed.learn(work, tookMs, 0);
  return { speed };
}

test.each([
  ["many short prompts beat one long one", [pod(90_000, 0, 1), pod(5000, 0, 5)], 1],
  ["a cache is worth a wait longer than it saves", [pod(0, 0), pod(20_000, 8000, 2)], 1],
  ["but not any wait", [pod(0, 0), pod(200_000, 8000, 2)], 0],
  ["a prefix that swamps its holder is copied", [pod(0, 0), pod(0, 8000, 40)], 0],
  ["unless another holder has room", [pod(0, 0), pod(0, 8000, 40), pod(0, 8000, 1)], 2],
  ["or the rest of the pool is as busy", [pod(0, 0), pod(0, 8000, 4), pod(0, 0, 4), pod(0, 0, 4)], 1],
  ["long contexts slow a batch", [pod(0, 0, 4, { inFlightTokens: 800_000 }), pod(0, 0, 6)], 1],
  ["a short wait beats stalling many streams", [pod(0, 0, 100), pod(4000, 0, 2)], 1],
])("%s", (_, endpoints, expected) => expect(winner(endpoints)).toBe(expected));

test("where all replies are short, a conversation stays beside a prompt that has not begun", () => {
  const holder = pod(0, 1200, 1, { prefill: { tokensAt: () => 100, prompts: 1 } });
  holder.recent.replies.add(1000, 0);
  holder.recent.outputTokens.add(8000, 0);
  const turn = { at: 0, prefix: { ...request.prefix, promptTokens: 1400 } };
  expect(
    scorer()
      .score(turn, [pod(0, 0), holder])
      .indexOf(1),
  ).toBe(1);
});

test("of two prompts that should just have ended, the one sent later is likelier to be in the way", () => {
  const sentAt = (at) => {
    const prefill = new PrefillQueue(new EngineSpeed());
    prefill.join(300, at, true);
    return pod(0, 0, 50, { prefill });
  };
  expect(winner([sentAt(-21), sentAt(-40)])).toBe(1);
});

test("with a recomputeCost of 1, a cache is worth only the time that it saves", () => {
  const plugin = scorer({ recomputeCost: 1 });
  expect(winner([pod(0, 0), pod(20_000, 8000, 2)], { plugin })).toBe(0);
});

test("a tighter objective for the first token turns a wait down", () => {
  const plugin = scorer({ ttft: "100ms" });
  expect(winner([pod(0, 0, 100), pod(4000, 0, 2)], { plugin })).toBe(0);
});

test("new prompts fill the pod whose cache has been written least", () => {
  const [plugin, old, fresh] = [scorer(), pod(0, 0), pod(0, 0, 1)];
  expect(winner([old, fresh], { plugin })).toBe(0);
  const halfCached = { prefix: { promptTokens: 10_000, cachedTokens: () => 5000 } };
  for (let i = 0; i < 100; i++) plugin.picked(halfCached, old);
  expect(winner([old, fresh], { plugin })).toBe(1);
});

describe("a pod's own speed", () => {
  const beside = (slow) => [pod(0, 0, 0, slow), pod(2000, 0, 2, measured(1))];

  test("an idle slow pod loses to a fast one with a short queue", () => {
    expect(winner(beside(measured(3)))).toBe(1);
  });

  const cold = (promptTokens, at = 0) => ({ at, prefix: { promptTokens, cachedTokens: () => 0 } });

  test("in an idle pool it counts only for a long prompt", () => {
    const idle = [pod(0, 0, 0, measured(3)), pod(0, 0, 0, measured(1))];
    expect(scorer().score(cold(500), idle)).toEqual([1, 1]);
    expect(scorer().score(cold(50_000), idle).indexOf(1)).toBe(1);
  });

  test.each([
    [200, 0.9, 1],
    [200, 1.1, 0],
    [100_000, 1.1, 1],
    [100_000, 59, 1],
    [100_000, 61, 0],
  ])(
    "a prompt of %d tokens, %d minutes after the slow pod was measured, goes to pod %d",
    (tokens, minutes, to) => {
      const pods = [pod(0, 0, 0, measured(3)), pod(0, 0, 1, measured(1))];
      expect(
        scorer()
          .score(cold(tokens, 60_000 * minutes), pods)
          .indexOf(1),
      ).toBe(to);
    },
  );

  test.each([
    [30_000, "on time only at the fast one", 1],
    [60_000, "late at either", 0],
  ])("beside a busy fast pod, a prompt of %d tokens that is %s goes to pod %d", (tokens, _, to) => {
    const pods = [pod(0, 0, 0, measured(3)), pod(0, 0, 10, measured(1))];
    expect(scorer().score(cold(tokens), pods).indexOf(1)).toBe(to);
  });

  test("a slow pod keeps a conversation while it is idle, and only then", () => {
    const short = { at: 0, prefix: { promptTokens: 100, cachedTokens: ({ cached }) => cached } };
    const winners = [0, 1].map((inFlight) =>
      scorer()
        .score(short, [pod(0, 64, inFlight, measured(20)), pod(0, 0, 0, measured(10))])
        .indexOf(1),
    );
    expect(winners).toEqual([0, 1]);
  });

  test.each([0, 2])(
    "among slow pods, an idle fast one keeps its conversation after %d minutes",
    (minutes) => {
      const turn = {
        at: 60_000 * minutes,
        prefix: { promptTokens: 1000, cachedTokens: ({ cached }) => cached },
      };
      const slow = Array.from({ length: 3 }, () => pod(0, 0, 0, measured(8)));
      const pods = [pod(0, 0, 0, measured(1)), pod(0, 960, 0, measured(1)), ...slow];
      expect(scorer().score(turn, pods).indexOf(1)).toBe(1);
    },
  );

  test.each([
    ["a slow start", measured(3, 5)],
    ["a small difference", measured(1.15)],
  ])("%s is not held against it", (_, slow) => expect(winner(beside(slow))).toBe(0));
});

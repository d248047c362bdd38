// Slow engines that are healthy. dispatcher.test.ts has the pods that hang.
import { describe, expect, test } from "bun:test";
import { DEFAULT_POD, slower } from "../../../simulation/replay/engine-model.ts";
import { POLICIES } from "../../../simulation/replay/policies.ts";
import { replay } from "../../../simulation/replay/replay.ts";
import { traceOf } from "../../../simulation/replay/trace.ts";
import { TrackedEndpoint } from "../endpoint.ts";
import { HangDetector } from "./hang-detector.ts";

/** How many requests were taken for hung, when one long prompt comes among short ones to pods not yet measured. */
function overdue({ slowdown, promptTokens, responses, isStreamed, policyName = "default" }) {
  const short = (second) => ({
    at: 1000 * second,
    promptTokens: 20,
    outputTokens: 2,
    blockNames: [],
    isStreamed,
  });
  const requests = Array.from({ length: 200 }, (_, turn) => short(2 * turn));
  const trace = traceOf([{ ...short(0), promptTokens }, ...requests], 512);
  const endpoints = new Set();
  let most = 0;
  const policy = () => ({
    ...POLICIES[policyName](),
    responses,
    sent(_, endpoint) {
      const results = [...endpoints.add(endpoint)].flatMap(({ health }) => health.failures("error"));
      most = Math.max(most, results.filter(Boolean).length);
    },
  });
  const fleet = Array(2).fill(slower(DEFAULT_POD, slowdown));
  expect([...replay({ trace, fleet, speed: 1 }, policy)]).toHaveLength(201);
  return most;
}

describe.each([
  { responses: "bodies", isStreamed: true },
  { responses: "bodies", isStreamed: false },
  { responses: "none", isStreamed: true },
])("where the gateway shows $responses, and streaming is $isStreamed", (view) => {
  test("a large model's first prompt is not overdue, although no metric moves until it is done", () => {
    expect(overdue({ ...view, slowdown: 12, promptTokens: 8000 })).toBe(0);
  });

  test("a prompt that takes far longer than expected is not overdue while its chunks fill the cache", () => {
    expect(overdue({ ...view, slowdown: 100, promptTokens: 50_000 })).toBe(0);
  });

  test.each([
    [40, 8000],
    [10, 100_000],
  ])(
    "%d times slower, short prompts are not overdue behind %d tokens that were expected to have ended",
    (slowdown, promptTokens) => {
      expect(overdue({ ...view, slowdown, promptTokens, policyName: "round-robin" })).toBe(0);
    },
  );
});

describe("SGLang, which shows a prompt that it computes only in its cache's usage", () => {
  const computing = (kvUsage) => ({ running: 0, waiting: 0, kvUsage });

  /** The second at which a streamed request is overdue, if the cache fills for 10 s and then stands still. */
  function overdueAt(inFlight) {
    const hangs = new HangDetector();
    const [endpoint, peer] = [1, 2].map((port) => new TrackedEndpoint({ address: `127.0.0.1:${port}` }));
    const watchAt = (endpoint) => ({
      endpoint,
      at: 0,
      prefillMs: 100,
      prefillDoubt: 2,
      tokenizingMs: 0,
      isStreamed: true,
      state: "waiting",
      onOverdue() {},
    });
    const [own, other] = [endpoint, peer].map(watchAt);
    for (const watch of [own, other]) hangs.watch(watch);
    for (let sent = 0; sent < inFlight; sent++) endpoint.picked(1000, 0);
    hangs.answered(other, 100);
    const loadAt = (second) => computing(Math.min(second, 10) / 100);
    for (let second = 1; second < 20; second++) {
      hangs.observed(endpoint, loadAt(second - 1), loadAt(second), 1000 * second);
      hangs.review(1000 * second);
      if (own.state === "overdue") return second;
    }
  }

  test("is not hung until the usage stops rising, unless it lacks other requests too", () => {
    expect([overdueAt(1), overdueAt(2)]).toEqual([12, 2]);
  });

  test("keeps its backlog where the gateway shows no responses", () => {
    const endpoint = new TrackedEndpoint({ address: "127.0.0.1:1" });
    endpoint.prefill.join(100_000, 0, false);
    endpoint.observe(computing(0.02), 1000);
    expect(endpoint.prefill.tokensAt(1000)).toBeGreaterThan(50_000);
    endpoint.observe(computing(0), 1050);
    expect(endpoint.prefill.tokensAt(1050)).toBe(0);
  });
});

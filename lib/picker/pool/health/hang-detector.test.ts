// Slow engines that are healthy. dispatcher.test.ts has those that hang.
import { describe, expect, test } from "bun:test";
import { DEFAULT_POD, slower } from "../../../simulation/replay/engine-model.ts";
import { POLICIES } from "../../../simulation/replay/policies.ts";
import { replay } from "../../../simulation/replay/replay.ts";
import { traceOf } from "../../../simulation/replay/trace.ts";

/** How many requests were taken for hung, when one long prompt comes among short ones to pods not yet measured. */
function overdue({ slowdown, promptTokens, responses, isStreamed }) {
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
    ...POLICIES.default(),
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
});

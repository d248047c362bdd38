import { expect, test } from "bun:test";
import { requestLines } from "../../ui/print/request.ts";
import { plain } from "../../ui/print/style.ts";
import { explainRequest } from "./request.ts";

const run = (changes = {}) => ({
  profile: "default",
  winner: "10.0.0.2:80",
  candidates: ["10.0.0.1:80", "10.0.0.2:80", "10.0.0.3:80"],
  names: ["a", "b", "c"],
  totals: [0.1, 0.6, 0.4],
  votes: [
    { scorer: "queue-scorer", weight: 0.4, scores: [0.25, 0.25, 1] },
    { scorer: "prefix-cache", weight: 0.5, scores: [0, 1, 0] },
    { scorer: "kv", weight: 0.1, abstained: "no-metrics" },
  ],
  excluded: [{ address: "10.0.0.4:80", filter: "utilization-detector" }],
  ...changes,
});
const explain = (runs, refused = undefined) =>
  explainRequest({ id: "r1", time: "t", model: "m", targetModel: "m", priority: 0, runs, refused }, "epp-0");

test("every score is shown, with the winner, the runner-up and who was left out", () => {
  expect(
    requestLines(explain([run()]), 80)
      .map((line) => plain(line).trimEnd())
      .slice(0, 9),
  ).toEqual([
    "Request r1 went to b, 0.20 ahead of c, mostly on prefix-cache.",
    "",
    "POD     QUEUE  PREFIX-CACHE  KV    TOTAL",
    "weight  ×0.4   ×0.5          ×0.1",
    "b       0.25   1.00          -     0.600  winner",
    "c       1.00   0.00          -     0.400  runner-up",
    "a       0.25   0.00          -     0.100",
    "kv abstained: no-metrics",
    "utilization-detector left out 10.0.0.4:80",
  ]);
});

test.each([
  [[run({ totals: [0.1 + 0.2, 0.3, 0] })], "went to b, which tied with a."],
  [
    [run({ winner: "10.0.0.1:80" })],
    "went to a, which the profile's picker chose although b scored 0.50 more.",
  ],
  [[run({ candidates: ["10.0.0.2:80"], names: ["b"] })], "went to b, the only candidate."],
  [[run(), run({ profile: "prefill", winner: "10.0.0.3:80" })], "mostly on prefix-cache. c did its prefill."],
])("verdict %#", (runs, ending) => expect(explain(runs).verdict).toEndWith(ending));

test("a refusal says why", () => {
  const { verdict } = explain([], { status: 429, code: "Saturated", message: "the pool is full" });
  expect(verdict).toBe("Request r1 was refused with 429 Saturated: the pool is full.");
});

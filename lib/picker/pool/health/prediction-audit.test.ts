import { expect, test } from "bun:test";
import { PredictionAudit } from "./prediction-audit.ts";

/** Each request has 1,000 tokens. `request` gives what was predicted and what the engine said. */
function play(audit, count, request) {
  for (let number = 0; number < count; number++) {
    const { predicted, level = "events", counted = 1000, usage, hits } = request(number);
    audit.add({ level, promptTokens: 1000, cachedTokens: predicted, countedTokens: counted }, usage);
    if (hits !== undefined) audit.addTotals({ cacheQueryTokens: 1000, cacheHitTokens: hits });
    audit.review();
  }
  return audit.trouble?.reason;
}
const usage = (cachedTokens) => ({ inputTokens: 1000, cachedTokens });

test.each([
  ["right predictions", () => ({ predicted: 600, usage: usage(620) }), undefined],
  ["too many, by usage", () => ({ predicted: 600, usage: usage(0) }), "fewer-hits"],
  ["too many, by the counters", () => ({ predicted: 600, hits: 100 }), "fewer-hits"],
  ["too few", () => ({ predicted: 130, hits: 580 }), "more-hits"],
  ["cached replies, without events", () => ({ level: "tokens", predicted: 550, hits: 900 }), undefined],
  ["usage that leaves hits out", () => ({ predicted: 600, usage: usage(undefined) }), undefined],
  ["a 0 that the counters deny", () => ({ predicted: 600, usage: usage(0), hits: 600 }), undefined],
  [
    "every third prompt miscounted",
    (n) => ({ predicted: 0, counted: n % 3 ? 1000 : 990, usage: usage(0) }),
    "prompt-tokens",
  ],
  ["a rare miscount", (n) => ({ predicted: 0, counted: n % 20 ? 1000 : 990, usage: usage(0) }), undefined],
])("%s", (_, request, reason) => {
  const audit = new PredictionAudit();
  expect(play(audit, 10, request)).toBeUndefined();
  expect(play(audit, 100, request)).toBe(reason);
  expect(play(audit, 300, () => ({ predicted: 600, usage: usage(600), hits: 600 }))).toBeUndefined();
});

test("counters that mostly count other senders' requests are not held against the picker", () => {
  const audit = new PredictionAudit();
  const request = () => {
    audit.addTotals({ cacheQueryTokens: 9000, cacheHitTokens: 0 });
    return { predicted: 900, hits: 900 };
  };
  expect(play(audit, 100, request)).toBeUndefined();
});

test("tokens are distrusted only when most counts are far off", () => {
  const distrusts = (counted) => {
    const audit = new PredictionAudit();
    play(audit, 50, () => ({ predicted: 0, counted, usage: usage(0) }));
    return audit.distrustsTokens;
  };
  expect([distrusts(990), distrusts(20)]).toEqual([false, true]);
});

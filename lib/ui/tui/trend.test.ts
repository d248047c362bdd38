import { expect, test } from "bun:test";
import { bar, sparkline } from "./graphs.ts";
import { extend, hitRates, requestRates, shares } from "./trend.ts";

const sample = (seconds, requests, promptTokens = 0, cachedTokens = 0) => ({
  at: 1000 * seconds,
  requests,
  hits: { promptTokens, cachedTokens },
  pods: new Map(),
});

test("rates are of recent requests, and not since the start", () => {
  const samples = [sample(100, 5000, 9000, 9000), sample(102, 5020, 9400, 9100)];
  expect(requestRates(samples, 2)).toEqual([undefined, 10]);
  expect(hitRates(samples, 2)).toEqual([undefined, 0.25]);
});

test("an idle pool has a rate of zero, and no hit rate", () => {
  const samples = [sample(1, 5, 90, 90), sample(2, 5, 90, 90)];
  expect([requestRates(samples, 1), hitRates(samples, 1)]).toEqual([[0], [undefined]]);
});

test("a pod that stops getting requests loses its share at once", () => {
  const withPod = (seconds, requests) => ({
    ...sample(seconds, requests),
    pods: new Map([["a", { picks: 500, share: 0.5 }]]),
  });
  expect(shares([withPod(1, 1000), withPod(2, 1000), withPod(3, 1020)], 3, "a")).toEqual([0.5, 0.5, 0]);
});

test("a restart begins a new history, and never a negative rate", () => {
  expect(extend([sample(100, 5000)], sample(101, 3), 10)).toEqual([sample(101, 3)]);
});

test("a read that failed leaves a gap, and keeps the history", () => {
  const samples = [sample(2, undefined), sample(3, 30)].reduce(
    (all, next) => extend(all, next, 10),
    [sample(1, 10)],
  );
  expect(requestRates(samples, 3)).toEqual([undefined, undefined, 10]);
});

test("graphs tell unknown from zero, and zero from a little", () => {
  expect(sparkline([undefined, 0, 0.01, 5, 99], 6, 10)).toBe(" ▁▂▅█ ");
  expect([bar(undefined, 2), bar(0.75, 2), bar(7, 2)]).toEqual(["  ", "█▌", "██"]);
});

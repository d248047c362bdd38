import { expect, test } from "bun:test";
import { WriteRateLimiter } from "./write-rate-limiter.ts";

test("a key that writes without end gets a burst and then one pass in two seconds, and others are unaffected", () => {
  const limiter = new WriteRateLimiter();
  const passes = [];
  for (let now = 0; now <= 6000; now += limiter.waitMs("fought", now)) {
    limiter.wrote("fought", now);
    passes.push(now);
  }
  expect(passes).toEqual([...Array(20).fill(0), 2000, 4000, 6000]);
  expect([limiter.waitMs("other", 6000), limiter.waitMs("fought", 60_000)]).toEqual([0, 0]);
});

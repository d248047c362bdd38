import { expect, test } from "bun:test";
import { Damper } from "./damper.ts";

test("a key that writes without end gets a burst and then one pass in two seconds, and others are unaffected", () => {
  const damper = new Damper();
  const passes = [];
  for (let now = 0; now <= 6000; now += damper.waitMs("fought", now)) {
    damper.wrote("fought", now);
    passes.push(now);
  }
  expect(passes).toEqual([...Array(20).fill(0), 2000, 4000, 6000]);
  expect([damper.waitMs("other", 6000), damper.waitMs("fought", 60_000)]).toEqual([0, 0]);
});

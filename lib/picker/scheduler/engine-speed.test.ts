import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { seeded } from "../../simulation/simulator/text.ts";
import { EngineSpeed } from "./engine-speed.ts";

/** Shows it prefills and replies of many sizes, each timed with up to 20% of noise. */
function teach(speed, [tokenMs, stepMs, requestMs], samples, startAt = 0) {
  const random = seeded("speeds");
  for (let i = 0; i < samples; i++) {
    const [prefillWork, steps, requests] = [20_000 * random(), i % 2 ? 2 : 300, 1 + 40 * random()];
    const tookMs = (tokenMs * prefillWork + steps * (stepMs + requestMs * requests)) * (0.8 + 0.4 * random());
    speed.learn({ prefillWork, steps, requests, contextTokens: 0 }, tookMs, startAt + 100 * i);
  }
  return speed;
}

test.each([
  ["a fast GPU", [0.01, 2, 0.02]],
  ["a large model", [0.5, 30, 0.3]],
  ["a CPU", [8, 100, 40]],
])("learns the prefill and the step of %s", (_, costs) => {
  const speed = teach(new EngineSpeed(), costs, 400);
  expect(speed.prefillMs(1) / costs[0]).toBeWithin(0.85, 1.15);
  expect(speed.stepMs(20, 0) / (costs[1] + 20 * costs[2])).toBeWithin(0.85, 1.15);
});

test("follows an engine that becomes three times slower", () => {
  const speed = teach(new EngineSpeed(), [0.05, 5, 0.1], 1000);
  expect(teach(speed, [0.15, 15, 0.3], 300, 100_000).prefillMs(1)).toBeWithin(0.12, 0.18);
});

test("one reader that stalls for an hour moves it little", () => {
  const speed = teach(new EngineSpeed(), [0.05, 5, 0.1], 400);
  const before = speed.stepMs(1, 0);
  speed.learn({ prefillWork: 0, steps: 10, requests: 1, contextTokens: 0 }, 3_600_000, 40_000);
  expect(speed.stepMs(1, 0) / before).toBeWithin(1, 1.25);
});

test("whatever it is told, its times are positive and finite", () => {
  const amount = fc.oneof(fc.nat(1e7), fc.constantFrom(0, Number.NaN, Number.POSITIVE_INFINITY));
  forAll([fc.array(fc.tuple(amount, amount, amount, amount, amount), { maxLength: 80 })], (samples) => {
    const speed = new EngineSpeed();
    for (const [at, [prefillWork, steps, requests, contextTokens, tookMs]] of samples.entries())
      speed.learn({ prefillWork, steps, requests, contextTokens }, tookMs, at);
    for (const ms of [speed.prefillMs(1), speed.stepMs(1, 1)]) expect(ms).toBeWithin(Number.MIN_VALUE, 1e6);
  });
});

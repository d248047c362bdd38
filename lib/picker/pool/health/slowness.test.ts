import { expect, test } from "bun:test";
import { seeded } from "../../../simulation/simulator/text.ts";
import { TrackedEndpoint } from "../endpoint.ts";
import { slownesses } from "./slowness.ts";

let serial = 0;

/** Has answered prompts of up to `longest` tokens, `batch` at a time. `alter` changes the time that it was seen to take. */
function pod({ slowdown = 1, longest = 4000, batch = 8, samples = 100, labels, alter = (ms) => ms } = {}) {
  const endpoint = new TrackedEndpoint({ address: `127.0.0.1:${++serial}`, labels });
  const random = seeded(`${slowdown} ${longest} ${batch}`);
  for (let i = 0; i < samples; i++) {
    const [prefillWork, steps] = [longest * random(), i % 2 ? 1.5 : 200];
    const tookMs = slowdown * (0.01 * prefillWork + steps * (12 + 0.4 * batch)) * (0.9 + 0.2 * random());
    endpoint.speed.learn({ prefillWork, steps, requests: batch, contextTokens: 0 }, alter(tookMs, i), i);
  }
  return endpoint;
}

function measure(...pods) {
  const found = slownesses(pods);
  return pods.map((each) => found.get(each));
}

test("a slow pod shows, although it was given less and so answered as soon", () => {
  expect(measure(pod({ slowdown: 3, batch: 1 }), pod({ batch: 2 }), pod({ batch: 3 }))[0]).toBeWithin(
    2.5,
    3.5,
  );
});

test("of two pods the slower is the odd one, and of many the faster is", () => {
  const [slow, usual] = measure(pod({ slowdown: 2 }), pod());
  expect(slow).toBeWithin(1.8, 2.2);
  const [fast, ...others] = measure(pod(), pod({ slowdown: 3 }), pod({ slowdown: 3 }));
  expect(fast).toBeWithin(0.3, 0.4);
  expect([usual, ...others]).toEqual([1, 1, 1]);
});

test.each([
  ["had far longer prompts", { longest: 400_000 }],
  ["had a far larger batch", { batch: 100 }],
  ["missed its cache ten times in a row", { alter: (ms, i) => (i < 90 ? ms : 8 * ms) }],
])("an equal pod that %s is not slow", (_, options) => {
  expect(Math.max(...measure(pod(options), pod(), pod()))).toBeLessThan(1.25);
});

test("a few milliseconds more on very short requests are not slowness", () => {
  expect(measure(pod({ alter: () => 7 }), pod({ alter: () => 4 }))[0]).toBeLessThan(1.5);
});

test("a pod is compared only with measured ones of its role", () => {
  const prefill = pod({ slowdown: 3, labels: { "llm-d.ai/role": "prefill" } });
  const unmeasured = pod({ slowdown: 3, samples: 7 });
  expect(measure(prefill, unmeasured, pod(), pod())).toEqual([undefined, undefined, 1, 1]);
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { PrefillQueue } from "./prefill-queue.ts";

const SPEED = { prefillMs: (tokens) => tokens / 10, prefillDoubt: 4 };

test("unwatched prompts drain with time, and never below nothing", () => {
  const queue = new PrefillQueue(SPEED);
  queue.join(3000, 1000, false);
  const drainMs = 3000 / queue.tokensPerMs;
  expect([0, 0.5, 1, 9].map((part) => queue.tokensAt(1000 + part * drainMs))).toEqual([3000, 1500, 0, 0]);
});

test("what is behind a streamed prompt stays until its first token comes", () => {
  const queue = new PrefillQueue(SPEED);
  const first = queue.join(1000, 0, true);
  queue.join(500, 0, true);
  expect(queue.tokensAt(60_000)).toBe(500);
  queue.finish(first, 60_000);
  expect([queue.tokensAt(60_000), queue.tokensAt(120_000)]).toEqual([500, 0]);
});

test.each([
  ["may be left", () => {}, 130, 1110],
  ["are done once their doubt has run out", () => {}, 500, 10],
  ["are done with their own first token", (queue, [long]) => queue.finish(long, 130), 130, 110],
  ["or with a later one's", (queue, [, short]) => queue.finish(short, 130), 130, 10],
  ["stay when a later one is cancelled", (queue, [, short]) => queue.leave(short, 130), 130, 1010],
])("prompts that drained unseen %s", (_, happen, at, most) => {
  const queue = new PrefillQueue(SPEED);
  const prompts = [queue.join(1000, 0, false), queue.join(100, 0, false)];
  expect(queue.tokensAt(120)).toBe(0);
  happen(queue, prompts);
  queue.join(10, at, false);
  expect(queue.mostTokens).toBe(most);
});

test("requests that the engine has not begun do not drain", () => {
  const queue = new PrefillQueue(SPEED);
  for (const tokens of [100, 200, 400]) queue.join(tokens, 0, false);
  queue.observe(2, 0);
  expect(queue.tokensAt(60_000)).toBe(600);
  queue.observe(0, 60_000);
  expect(queue.tokensAt(120_000)).toBe(0);
});

test("a request that is cancelled takes only its own tokens with it", () => {
  const queue = new PrefillQueue(SPEED);
  queue.join(9000, 0, true);
  const cancelled = queue.join(500, 0, true);
  queue.leave(cancelled, 0);
  expect(queue.tokensAt(0)).toBe(9000);
});

test("whatever happens, it is never negative, and is empty once every request has ended", () => {
  const step = fc.record({ act: fc.nat(3), amount: fc.nat(50_000), gap: fc.nat(500) });
  forAll([fc.array(step, { maxLength: 60 })], (steps) => {
    const queue = new PrefillQueue(SPEED);
    const open = [];
    let at = 0;
    for (const { act, amount, gap } of steps) {
      at += gap;
      if (act === 0 || open.length === 0) open.push(queue.join(amount, at, gap % 2 === 0));
      else if (act === 1) queue.observe(amount % 5, at);
      else queue[act === 2 ? "finish" : "leave"](open.splice(amount % open.length, 1)[0], at);
      expect(queue.tokensAt(at)).toBeGreaterThanOrEqual(0);
    }
    for (const place of open) queue.leave(place, at);
    expect(queue.tokensAt(at)).toBe(0);
  });
});

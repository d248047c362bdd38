import { expect, test } from "bun:test";
import { Budget } from "./budget.ts";
import { MAX_MESSAGE_BYTES, UPLOAD_DEADLINE_MS, UPLOAD_IDLE_MS } from "./limits.ts";

function start() {
  const clock = { now: 0 };
  const budget = new Budget(100, { now: () => clock.now });
  const ended = [];
  function hold(name, bytes, activity = "waiting", priority = 0) {
    const share = budget.share({ priority, overflowed: (limit) => ended.push(`${name}: ${limit}`) });
    share.hold(bytes, activity);
    return share;
  }
  return { clock, budget, ended, hold };
}

test("the stalled give way first, then the lowest priority, then the largest", () => {
  const { clock, ended, hold } = start();
  hold("small", 10);
  hold("large", 50);
  hold("low", 20, "waiting", -1);
  hold("stalled", 20, "receiving", 9);
  clock.now = 2000;
  for (const name of ["a", "b", "c"]) hold(name, 20);
  expect(ended).toEqual(["stalled: budget", "low: budget", "large: budget"]);
});

test("a request that is no better than the others is itself refused", () => {
  const { budget, ended, hold } = start();
  hold("first", 50);
  hold("second", 50);
  hold("same", 50);
  hold("low", 1, "waiting", -1);
  hold("huge", 101, "waiting", 9);
  expect([ended, budget.used]).toEqual([["same: budget", "low: budget", "huge: message"], 100]);
});

test("an upload ends when it stops or only drips, and a queued request does not", () => {
  const { clock, budget, ended, hold } = start();
  hold("queued", 1);
  hold("stopped", 1, "receiving");
  const dripping = hold("dripping", 1, "receiving");
  for (; clock.now <= UPLOAD_DEADLINE_MS; clock.now += UPLOAD_IDLE_MS) {
    dripping.hold(2, "receiving");
    budget.expireUploads();
  }
  expect(ended).toEqual(["stopped: deadline"]);
  dripping.hold(2, "receiving");
  budget.expireUploads();
  expect(ended).toEqual(["stopped: deadline", "dripping: deadline"]);
});

test("while the process is short of memory the budget shrinks, but one body of the largest size still fits", () => {
  let spare = -1;
  const budget = new Budget(4 * MAX_MESSAGE_BYTES, { memory: { spareBytes: () => spare, released() {} } });
  const hold = () => budget.share({ overflowed() {} }).hold(MAX_MESSAGE_BYTES, "waiting");
  expect([hold(), hold()]).toEqual([true, false]);
  spare = 3 * MAX_MESSAGE_BYTES;
  expect([hold(), hold(), hold(), hold()]).toEqual([true, true, true, false]);
});

import { afterEach, beforeEach, expect, jest, test } from "bun:test";
import { WorkQueue } from "./queue.ts";

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

async function settle(ms = 0) {
  jest.advanceTimersByTime(ms);
  for (let turn = 0; turn < 10; turn++) await undefined;
}

/** A started queue whose keys run until the test finishes them. */
function manualQueue(concurrency) {
  const started = [];
  const running = new Map();
  const queue = new WorkQueue((key) => {
    started.push(key);
    return new Promise((resolve) => running.set(key, resolve));
  }, concurrency);
  queue.start();
  return {
    queue,
    started,
    add(...keys) {
      for (const key of keys) queue.add(key);
      return settle();
    },
    finish(key, result = "done") {
      running.get(key)(result);
      return settle();
    },
  };
}

test("a key added while it runs is run once more, afterwards", async () => {
  const { started, add, finish } = manualQueue(4);
  await add("a", "a", "a", "b");
  expect(started).toEqual(["a", "b"]);
  await finish("a");
  await finish("a");
  expect(started).toEqual(["a", "b", "a"]);
});

test("a stuck key holds one worker and no more", async () => {
  const { started, add, finish } = manualQueue(2);
  await add("stuck", "b", "c");
  expect(started).toEqual(["stuck", "b"]);
  await finish("b");
  expect(started).toEqual(["stuck", "b", "c"]);
});

test("retries wait longer each time, and a change does not wait for one", async () => {
  const { started, add, finish } = manualQueue(1);
  await add("a");
  for (const wait of [100, 200, 400]) {
    const runs = started.length;
    await finish("a", "retry");
    await settle(0.7 * wait);
    expect(started).toHaveLength(runs);
    await settle(0.3 * wait);
    expect(started).toHaveLength(runs + 1);
  }
  await finish("a", "retry");
  await add("a");
  expect(started).toHaveLength(5);
  await finish("a");
  expect(jest.getTimerCount()).toBe(0);
});

test("stop waits for what runs, and leaves nothing behind", async () => {
  const { queue, started, add, finish } = manualQueue(1);
  await add("a", "b");
  const stopped = queue.stop();
  await settle();
  expect(Bun.peek.status(stopped)).toBe("pending");
  await finish("a", "retry");
  await stopped;
  expect([started, jest.getTimerCount()]).toEqual([["a"], 0]);
});

test("of several delays the shortest wins, even over a retry", async () => {
  const { queue, started, add, finish } = manualQueue(1);
  await add("a");
  for (const ms of [40, 10, 2 ** 40]) queue.addAfter("a", ms);
  await finish("a", "retry");
  await settle(9);
  expect(started).toHaveLength(1);
  await settle(1);
  await finish("a");
  expect([started.length, jest.getTimerCount()]).toEqual([2, 0]);
});

test("a paused queue keeps its keys", async () => {
  const { queue, started, add } = manualQueue(2);
  queue.pause();
  await add("a", "b", "a");
  expect([started, queue.depth]).toEqual([[], 2]);
  queue.start();
  await settle();
  expect(started).toEqual(["a", "b"]);
});

import { afterEach, expect, jest, test } from "bun:test";
import { WriteBatcher } from "./write-batcher.ts";

afterEach(() => jest.useRealTimers());
const turn = () => new Promise(setImmediate);

test("tokens wait for each other only just after a write, and any other reply takes them along at once", async () => {
  jest.useFakeTimers();
  const flushed = [];
  const writer = (name) => ({ flush: () => flushed.push(name) });
  const batcher = new WriteBatcher();
  async function after(action) {
    action();
    await turn();
    return flushed.splice(0);
  }

  expect(await after(() => batcher.add(writer("first"), true))).toEqual(["first"]);
  const second = writer("second");
  expect(await after(() => [second, second].map((each) => batcher.add(each, true)))).toEqual([]);
  expect(await after(() => jest.advanceTimersByTime(4))).toEqual([]);
  expect(await after(() => jest.advanceTimersByTime(1))).toEqual(["second"]);
  expect(await after(() => batcher.add(writer("token"), true))).toEqual([]);
  expect(await after(() => batcher.add(writer("pick")))).toEqual(["token", "pick"]);
  expect(await after(() => jest.advanceTimersByTime(10))).toEqual([]);
});

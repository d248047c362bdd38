import { expect, test } from "bun:test";
import { parseDuration } from "./duration.ts";

test.each([
  ["50ms", 50],
  ["1m30s", 90_000],
  ["1.5h", 5_400_000],
  [".5s", 500],
  ["2000µs", 2],
])("%s is %d ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(["", "50", "-1s", "1d", "1 s", "s", "1s".repeat(17)])("%j is not a duration", (text) =>
  expect(parseDuration(text)).toBeNaN(),
);

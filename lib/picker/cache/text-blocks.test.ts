import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { textBlocks } from "./block-keys.ts";

const keysOf = (parts, root = 0, limit = 1000) => [...textBlocks(root, parts, 1, limit).keys];

test("a later turn extends the earlier one's blocks, whatever the lengths", () => {
  const parts = fc.array(fc.string({ unit: "binary", maxLength: 40 }));
  forAll([parts, parts], (earlier, later) => {
    const first = keysOf(earlier);
    expect(keysOf([...earlier, ...later]).slice(0, first.length)).toEqual(first);
  });
});

test("a block's key depends on its root and on every block before it", () => {
  expect(new Set([keysOf(["a", "b"])[1], keysOf(["b", "b"])[1], keysOf(["a", "b"], 1)[1]]).size).toBe(3);
});

test("a limit cuts the blocks, and not the count of bytes", () => {
  const { keys, ends, bytes } = textBlocks(0, ["abcdé", "", "ghijkl", "m"], 1, 3);
  expect([[...keys], [...ends], bytes]).toEqual([keysOf(["abcdé", "ghij"]), [4, 6, 10], 13]);
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../test/harness/property.ts";
import { BlockCache } from "./block-cache.ts";
import { hashBlocks } from "./block-hashes.ts";

const blocksOf = (text, root = "") => hashBlocks(root, [text], 1, 100);
const prompts = fc.array(fc.stringMatching(/^[abc]{0,8}$/), { maxLength: 40 });

test("agrees with a plain LRU set, through evictions and resizes", () => {
  const capacities = fc.integer({ min: 1, max: 24 });
  forAll([capacities, capacities, prompts, prompts], (first, second, before, after) => {
    let cache = new BlockCache(first);
    let model = [];
    const play = (texts) => {
      for (const blocks of texts.map((text) => blocksOf(text))) {
        const missing = blocks.findIndex((block) => !model.includes(block));
        expect(cache.matched(blocks)).toBe(missing < 0 ? blocks.length : missing);
        cache.add(blocks);
        model = [...new Set([...blocks, ...model])].slice(0, cache.capacity);
        expect(cache.size).toBe(model.length);
      }
    };
    play(before);
    cache = cache.resized(second);
    model = model.slice(0, second);
    play([...before, ...after]);
  });
});

test("a later turn extends the earlier one's blocks, whatever the lengths", () => {
  const parts = fc.array(fc.string({ unit: "binary", maxLength: 40 }));
  forAll([parts, parts], (earlier, later) => {
    const first = hashBlocks("model", earlier, 16, 1000);
    expect(hashBlocks("model", [...earlier, ...later], 16, 1000).slice(0, first.length)).toEqual(first);
  });
});

test("a block's hash depends on its root and on every block before it", () => {
  expect(new Set([blocksOf("ab")[1], blocksOf("bb")[1], blocksOf("ab", "salt")[1]]).size).toBe(3);
  expect(hashBlocks("", ["abcdef", "ghi"], 1, 4)).toEqual(blocksOf("abcd"));
});

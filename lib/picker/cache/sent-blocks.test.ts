import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { textBlocks } from "./block-keys.ts";
import { BlockCache } from "./sent-blocks.ts";

const blocksOf = (text) => [...textBlocks(0, [...text], 1, 100).keys];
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

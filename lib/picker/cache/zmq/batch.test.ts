import { expect, test } from "bun:test";
import { encode } from "@msgpack/msgpack";
import * as fc from "fast-check";
import { forAll } from "../../../../test/harness/property.ts";
import { PrefixIndex } from "../prefix-index.ts";
import { BatchDecoder } from "./batch.ts";

const pack = (value) => encode(value, { useBigInt64: true });
const decode = (...events) => new BatchDecoder().decode(pack([0.5, events])).events;
const store = (fields = {}) => ({
  type: "BlockStored",
  block_hashes: [1, 2],
  token_ids: [7, 8, 9, 10],
  block_size: 2,
  ...fields,
});

test("the oldest array, the newest with a tail, a map and EAGLE's pairs all say the same", () => {
  const oldest = ["BlockStored", [1, 2], null, [7, 8, 9, 10], 2, null];
  const newest = [...oldest, "GPU", null, [null, null], 0, "full_attention", null, "unknown"];
  const pairs = store({ token_ids: [7, 8, 9, 10].map((token) => [token, token + 1]) });
  const [first, ...rest] = decode(oldest, newest, store({ locality: "LOCAL", parent_block_hash: 0 }), pairs);
  expect(first).toMatchObject({ parent: undefined, tokens: Uint32Array.of(7, 8, 9, 10), blockSize: 2 });
  expect(rest).toEqual([first, first, first]);
});

test("a hash is the same signed, unsigned or as a digest, and keeps its lowest and highest bits", () => {
  const digest = Buffer.from(`${"00".repeat(24)}fffffffffffffffe`, "hex");
  const [{ handles }] = decode([
    "BlockRemoved",
    [-2, 2n ** 64n - 2n, digest, 2n ** 64n - 1n, 2n ** 63n - 2n],
  ]);
  expect(handles.map((handle) => handles.indexOf(handle))).toEqual([0, 0, 0, 3, 4]);
});

test("extra keys give the salt and the first block with an image", () => {
  expect(
    decode(
      store({
        lora_name: "sql",
        extra_keys: [
          ["sql", "pepper"],
          ["sql", ["image", 3]],
        ],
      }),
    ),
  ).toMatchObject([{ lora: "sql", cacheSalt: "pepper", opaqueFrom: 1 }]);
  expect(decode(store({ cache_salt: "pepper" }))).toMatchObject([
    { cacheSalt: "pepper", opaqueFrom: undefined },
  ]);
});

test("a hybrid model is followed by one group of full attention, and shared stores are not followed", () => {
  const groups = ["sliding_window", "full_attention", "full_attention"];
  const events = decode(
    ...groups.map((kind, group) => store({ group_idx: group, kv_cache_spec_kind: kind, block_size: group })),
    ...groups.map((_, group) => ["BlockRemoved", Array(group).fill(1), "CPU_PINNED", group]),
    store({ medium: "STORAGE" }),
    store({ medium: "STORAGE", locality: "REMOTE" }),
    store({ medium: "EXTERNAL" }),
  );
  expect(events).toMatchObject([
    { blockSize: 1 },
    { handles: { length: 1 }, tier: "host" },
    { tier: "disk" },
    "medium",
    "medium",
  ]);
});

test("whatever a field holds, the index takes the event or drops it, and the next one counts", () => {
  const anything = fc.oneof(fc.jsonValue(), fc.array(fc.nat(3)), fc.uint8Array(), fc.bigInt(0n, 2n ** 63n));
  const field = fc.constantFrom(
    ...Object.keys(store()),
    "parent_block_hash",
    "extra_keys",
    "lora_id",
    "medium",
  );
  forAll([fc.array(fc.tuple(field, anything))], (changes) => {
    const index = new PrefixIndex({ blockSize: 2 });
    const pod = {};
    index.setEndpoints([pod]);
    const garbled = changes.map(([name, value]) => store({ [name]: value }));
    const events = decode(...garbled, store({ block_hashes: [1001], token_ids: [70, 80] }));
    index.apply(
      pod,
      events.filter((event) => typeof event !== "string"),
      0,
    );
    const tokens = Uint32Array.of(70, 80);
    expect(index.lookup({ at: 0, model: "", cacheSalt: "", parts: [], tokens }).cachedTokens(pod)).toBe(2);
  });
});

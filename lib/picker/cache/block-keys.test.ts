import { expect, test } from "bun:test";
import { foldTo53Bits, HASHINGS, keysOf } from "./block-keys.ts";

const counting = (length) => Uint32Array.from({ length }, (_, i) => i);

// From compute_block_hash_for_seq in Dynamo 1.4.2. The sizes cover each of XXH3's branches.
test.each([
  [16, {}, 15310707395893867146n],
  [16, { cacheSalt: "pepper" }, 13704888564629475723n],
  [16, { lora: "sql", cacheSalt: "pepper" }, 9873351669543471593n],
  [1, { lora: "sql" }, 5930645675231233607n],
  [2, { lora: "sql" }, 2449238349557819327n],
  [3, { lora: "sql" }, 6782065066693278271n],
  [4, { lora: "sql" }, 16430686905420763645n],
  [5, { lora: "sql" }, 1529321931514024284n],
  [16, { lora: "sql" }, 11738354808292306666n],
  [32, { lora: "sql" }, 1646423312908091571n],
  [33, { lora: "sql" }, 7887227871697424982n],
  [60, { lora: "sql" }, 10213140532816361649n],
  [64, { lora: "sql" }, 13330527678313683667n],
  [256, { lora: "sql" }, 17495311679809445984n],
  [300, { lora: "sql" }, 17257242894225051321n],
])("hashes a block of %d tokens with %j as Dynamo does", async (size, namespace, expected) => {
  await HASHINGS.dynamo.prepare(namespace);
  expect([...HASHINGS.dynamo.contents(counting(size), size, namespace)]).toEqual([foldTo53Bits(expected)]);
});

test("similar blocks get different keys, and so does one block at each depth", () => {
  const length = 200_000;
  const pairs = counting(2 * length).map((i) => (i % 2 ? (i >> 1) % 500 : (i >> 1) / 500));
  const contents = HASHINGS.own.contents(pairs, 2, {});
  const repeated = keysOf(0, new Float64Array(length).fill(contents[0]));
  expect(new Set([...contents, ...repeated]).size).toBe(2 * length);
});

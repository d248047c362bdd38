import { expect, test } from "bun:test";
import { ExtData, encode } from "@msgpack/msgpack";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { unpack } from "./msgpack.ts";

test("lets through every kind of value, in every width", () => {
  const sized = fc.constantFrom(0, 1, 2, 4, 8, 15, 16, 31, 32, 255, 256, 65_536);
  const value = fc.oneof(
    fc.constantFrom(null, true, false, 1.5, 2n ** 63n, -(2n ** 63n)),
    sized.chain((size) =>
      fc.constantFrom(size, -size - 1, "x".repeat(size), new Uint8Array(size), Array(size).fill(0)),
    ),
    sized.map((size) => new ExtData(1, new Uint8Array(size))),
    sized.map((size) => Object.fromEntries(Array.from({ length: size % 1000 }, (_, i) => [`k${i}`, i]))),
  );
  forAll([fc.array(value)], (values) => {
    expect(unpack(encode([values, "end"], { useBigInt64: true }))).toEqual([values, "end"]);
  });
});

test("refuses arrays that are declared and not delivered, and endless nesting", () => {
  expect(() => unpack(Buffer.from("dcffff".repeat(100_000), "hex"))).toThrow("too many values");
  expect(() => unpack(Buffer.alloc(2 ** 20, 0x91))).toThrow("too many values");
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { CachingEncoder } from "./caching-encoder.ts";
import { ChunkCache } from "./chunk-cache.ts";
import { Chunker } from "./chunker.ts";
import { countOf, pack, unpackInto } from "./packed-ids.ts";

const unitsOf = (text) => Uint32Array.from(text, (char) => char.charCodeAt(0));

/** An encoder whose ids are code units, which counts the characters that it is made to tokenize. */
function counting() {
  const work = { now: 0, later: 0 };
  const tally = (kind) => (chunk) => {
    work[kind] += chunk.length;
    return unitsOf(chunk);
  };
  const encoder = new CachingEncoder(new Chunker([{ id: 0, content: "<turn>" }], true), {
    encodeNow: tally("now"),
    encodeLater: async (chunks) => chunks.map(tally("later")),
  });
  return { encoder, work };
}

const words = (count, salt) => Array.from({ length: count }, (_, at) => `${salt}${at}th`).join(" ");

test("a long new chat goes to the worker, and its next turn is tokenized alone, on the spot", async () => {
  const { encoder, work } = counting();
  const history = Array.from({ length: 50 }, (_, turn) => `<turn>${words(300, turn)}`).join("");
  expect(await encoder.encode([[history]])).toEqual(unitsOf(history));
  const turn = `<turn>${words(30, "new")}`;
  expect(encoder.encode([[history + turn]])).toEqual(unitsOf(history + turn));
  expect(work).toEqual({ now: turn.length, later: history.length });
});

test("a long text with no markers that grows at its end is not tokenized again", async () => {
  const { encoder, work } = counting();
  const text = words(20_000, "a");
  await encoder.encode([[text]]);
  expect(encoder.encode([[`${text} and more`]])).toEqual(unitsOf(`${text} and more`));
  expect(work.now).toBeLessThan(4200);
});

test("a prompt or an unbroken run past its limit is refused with no work", () => {
  const { encoder, work } = counting();
  expect(encoder.encode([["a ".repeat(2 ** 22 + 1)]])).toEqual({ skipped: "too_long" });
  expect(encoder.encode([["a".repeat(2 ** 20 + 1)]])).toEqual({ skipped: "too_long" });
  expect(work).toEqual({ now: 0, later: 0 });
});

test("a full cache forgets, and never answers with another chunk's ids", () => {
  const idsOf = (chunk) => new Uint16Array(chunk % 70).fill(chunk);
  forAll(
    [fc.array(fc.nat(150), { minLength: 300, maxLength: 600 })],
    (chunks) => {
      const cache = new ChunkCache(512);
      const keyOf = (chunk) => cache.keyOf([String(chunk)]);
      for (const chunk of chunks) {
        expect(cache.get(keyOf(chunk)) ?? cache.set(keyOf(chunk), idsOf(chunk))).toEqual(idsOf(chunk));
      }
    },
    30,
  );
});

test("a chunk in steady use outlives many times the cache's size", () => {
  const cache = new ChunkCache(2 ** 16);
  cache.set(1, Uint16Array.of(7));
  cache.set(2, Uint16Array.of(8));
  for (let key = 3; key < 300; key++) {
    cache.set(key, new Uint16Array(1000));
    expect(cache.get(1)).toEqual(Uint16Array.of(7));
  }
  expect(cache.get(2)).toBeUndefined();
});

test("texts that differ in a character split between pieces have different keys", () => {
  const cache = new ChunkCache(512);
  const texts = [
    ["\ud83d", "\ude00"],
    ["\ud83d", "\ude01"],
    ["\ufffd", "\ufffd"],
  ];
  expect(new Set(texts.map((pieces) => cache.keyOf(pieces))).size).toBe(3);
});

test("packed ids of any width come back whole, and leave their neighbours alone", () => {
  const runs = fc
    .integer({ min: 0, max: 32 })
    .chain((bits) => fc.array(fc.integer({ min: 0, max: 2 ** bits - 1 }), { maxLength: 70, size: "max" }));
  forAll([runs, fc.nat(20)], (ids, start) => {
    const whole = new Uint32Array(start + ids.length + 20).fill(7);
    unpackInto(whole, start, pack(Uint32Array.from(ids)));
    expect([...whole]).toEqual([...Array(start).fill(7), ...ids, ...Array(20).fill(7)]);
  });
});

test("ids of a vocabulary of 2^18 take 18 bits each, however many they are", () => {
  const packed = pack(new Uint32Array(160_000).fill(2 ** 18 - 1));
  expect(countOf(packed)).toBe(160_000);
  expect(packed.byteLength).toBe(4 + (160_000 * 18) / 8);
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../test/harness/property.ts";
import { Deframer, FramingError, frame } from "./framing.ts";

test("gives back the same messages wherever the stream is cut", () => {
  const messages = fc.array(fc.uint8Array({ maxLength: 50 }));
  forAll([messages, fc.array(fc.nat(20))], (sent, sizes) => {
    const deframer = new Deframer();
    const received = [];
    let rest = frame(sent);
    for (const size of [...sizes, rest.length]) {
      received.push(...deframer.push(rest.subarray(0, size)));
      rest = rest.subarray(size);
    }
    expect(received).toEqual(sent.map((message) => Buffer.from(message)));
    expect(deframer.buffered).toBe(0);
  });
});

test("knows a message's length from its prefix alone, so that a limit can act before the bytes come", () => {
  const deframer = new Deframer();
  expect(deframer.push(Buffer.from("00ffffffff01", "hex"))).toEqual([]);
  expect([deframer.announced, deframer.buffered]).toEqual([2 ** 32 - 1, 6]);
});

test("refuses a compressed message", () => {
  expect(() => new Deframer().push(Buffer.from("010000000100", "hex"))).toThrow(FramingError);
});

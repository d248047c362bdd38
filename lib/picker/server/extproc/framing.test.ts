import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../../test/harness/property.ts";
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

test("garbage is refused or held, and never gives more bytes than came", () => {
  const chunk = fc.array(fc.constantFrom(0, 0, 0, 0, 1, 3, 255), { maxLength: 12 }).map(Buffer.from);
  forAll([fc.array(chunk)], (chunks) => {
    const deframer = new Deframer();
    let messages;
    try {
      messages = chunks.flatMap((bytes) => deframer.push(bytes));
    } catch (error) {
      return expect(error).toBeInstanceOf(FramingError);
    }
    const all = Buffer.concat(chunks);
    expect(frame(messages)).toEqual(all.subarray(0, all.length - deframer.buffered));
  });
});

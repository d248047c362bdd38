import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../../test/harness/property.ts";
import {
  encodeCommand,
  encodeMessage,
  greeting,
  ready,
  socketTypeOf,
  ZmtpError,
  ZmtpReader,
} from "./zmtp.ts";

const bytes = fc.uint8Array({ maxLength: 600, size: "max" }).map((array) => Buffer.from(array));
const cuts = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 });

function read(stream, lengths = [stream.length]) {
  const reader = new ZmtpReader();
  const incoming = [];
  for (let at = 0, i = 0; at < stream.length; i++) {
    const end = at + lengths[i % lengths.length];
    incoming.push(...reader.read(stream.subarray(at, end)));
    at = end;
  }
  return incoming;
}

test("reads back any messages and commands, however the stream is cut", () => {
  const item = fc.oneof(
    fc.record({ frames: fc.array(bytes, { minLength: 1, maxLength: 8 }) }),
    fc.record({ command: fc.constantFrom("PING", "ERROR"), body: bytes }),
  );
  forAll([fc.array(item), cuts], (items, lengths) => {
    const encoded = items.map(({ frames, command, body }) =>
      frames ? encodeMessage(frames) : encodeCommand(command, body),
    );
    expect(read(Buffer.concat([greeting(), ...encoded]), lengths)).toEqual(items);
  });
});

test("any other bytes give the same frames or the same refusal, however they are cut", () => {
  const noise = fc.array(fc.oneof(fc.nat(8), fc.nat(255)), { size: "medium" });
  const outcome = (stream, lengths) => {
    try {
      return read(stream, lengths);
    } catch (error) {
      expect(error).toBeInstanceOf(ZmtpError);
      return error.reason;
    }
  };
  forAll([fc.boolean(), noise, cuts], (greeted, values, lengths) => {
    const stream = Buffer.from([...(greeted ? greeting() : [0xff]), ...values]);
    expect(outcome(stream, lengths)).toEqual(outcome(stream, undefined));
    expect(socketTypeOf(Buffer.from(values))).toBeUndefined();
  });
});

test("refuses a message by its header, before the rest arrives", () => {
  const huge = Buffer.from("02ffffffffffffffff", "hex");
  expect(() => read(Buffer.concat([greeting(), huge]))).toThrow("over 16 MiB");
  expect(() => read(Buffer.concat([greeting(), encodeMessage(Array(9).fill(Buffer.alloc(0)))]))).toThrow(
    "8 frames",
  );
});

test("refuses a peer that wants a password, and finds a peer's socket type", () => {
  const plain = greeting();
  plain.write("PLAIN", 12);
  expect(() => read(plain)).toThrow("authentication");
  const [{ body }] = read(Buffer.concat([greeting(), ready("ROUTER")]));
  expect(socketTypeOf(Buffer.concat([Buffer.from("\x08Identity\0\0\0\0"), body]))).toBe("ROUTER");
});

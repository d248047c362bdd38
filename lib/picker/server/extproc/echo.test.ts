import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { decodeReply, encodeRequest } from "../../../../test/harness/grpc.ts";
import { forAll } from "../../../../test/harness/property.ts";
import { echo, echoChunk } from "./echo.ts";
import { Deframer, frame } from "./framing.ts";
import { decodeRequest } from "./messages.ts";

test("an independent decoder gets the body back, at each size where a length grows or a piece ends", () => {
  const near = fc.tuple(fc.constantFrom(20, 128, 16_384, 62_000, 124_000), fc.integer({ min: -20, max: 2 }));
  const phases = fc.constantFrom("requestBody", "responseBody");
  forAll(
    [phases, near, fc.boolean()],
    (phase, [edge, offset], endOfStream) => {
      const body = Buffer.alloc(edge + offset, "0123456");
      const deframer = new Deframer();
      const pieces = deframer
        .push(echo(phase, body, endOfStream))
        .map((reply) => decodeReply(reply)[phase].response.bodyMutation.streamedResponse);
      expect(deframer.buffered).toBe(0);
      expect(Buffer.concat(pieces.map((piece) => piece.body ?? Buffer.alloc(0))).equals(body)).toBe(true);
      expect(pieces.length).toBe(Math.ceil(body.length / 62_000) || 1);
      expect(pieces.findIndex((piece) => piece.endOfStream)).toBe(endOfStream ? pieces.length - 1 : -1);
    },
    1000,
  );
});

test("the shortcut takes a chunk as gateways send it, and gives the same reply as the long way", () => {
  const sizes = fc.oneof(fc.integer({ min: 1, max: 140 }), fc.integer({ min: 16_370, max: 16_378 }));
  const metadata = fc.constantFrom(undefined, {}, { filterMetadata: { "envoy.lb": {} } });
  forAll([sizes, fc.constantFrom(undefined, false), metadata], (length, endOfStream, metadataContext) => {
    const body = Buffer.alloc(length, "0123456");
    const framed = frame([encodeRequest({ responseBody: { body, endOfStream }, metadataContext })]);
    expect(echoChunk(framed)).toEqual({ reply: echo("responseBody", body, false), length });
  });
});

test("the shortcut leaves alone whatever the long way would read otherwise", () => {
  const message = fc.record({
    body: fc.uint8Array({ maxLength: 200, size: "max" }),
    endOfStream: fc.constantFrom(true, false, undefined),
  });
  const damage = fc.array(fc.tuple(fc.nat(11), fc.constantFrom(0, 1, 0x0a, 0x2a, 0x7f, 0x80, 0xff)), {
    maxLength: 2,
  });
  forAll(
    [message, damage, fc.constantFrom(0, 0, 1, 3)],
    (responseBody, changes, missing) => {
      const whole = frame([encodeRequest({ responseBody })]);
      for (const [at, byte] of changes) whole[at] = byte;
      const framed = whole.subarray(0, whole.length - missing);
      const echoed = echoChunk(framed);
      if (!echoed) return;
      const { phase, body, endOfStream } = decodeRequest(new Deframer().push(framed)[0]);
      expect(echoed.reply).toEqual(echo(phase, body, endOfStream));
    },
    3000,
  );
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { decodeReply } from "../../test/harness/grpc.ts";
import { forAll } from "../../test/harness/property.ts";
import { echo } from "./echo.ts";
import { Deframer } from "./framing.ts";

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

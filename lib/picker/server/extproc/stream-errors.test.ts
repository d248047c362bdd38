import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../../test/harness/property.ts";
import { StreamErrorScanner } from "./stream-errors.ts";

const delta = (content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }], error: null })}\n\n`;

test.each([
  ["vLLM's", 'data: {"error": {"message": "EngineCore died", "code": 500}}\n\n', 500],
  ["a late refusal", 'data: {"error":{"message":"too long","type":"BadRequestError","code":400}}\n\n', 400],
  ["the older flat form", 'data: {"object": "error", "code": 503}\n\n', 500],
  ["Anthropic's", 'event: error\r\ndata: {"type":"error","error":{"type":"api_error"}}\r\n\r\n', 500],
  [
    "Anthropic's refusal",
    'event: error\ndata: {"type":"error","error":{"type":"invalid_request_error"}}\n\n',
    400,
  ],
  [
    "a failed response",
    'event: response.failed\ndata: {"type":"response.failed","response":{"error":{}}}\n\n',
    500,
  ],
  ["no error in generated text", delta('\n\nevent: error\ndata: {"error": {"code": 500}}\n\n'), undefined],
  ["no error in a null", 'data: {"error": null, "choices": []}\n\n', undefined],
  ["no error in another event's name", "event: error_budget\ndata: {}\n\n", undefined],
])("finds %s, wherever it is cut", (_, event, status) => {
  forAll([fc.array(fc.integer({ min: 1, max: 30 }), { size: "medium" })], (sizes) => {
    const scanner = new StreamErrorScanner();
    let rest = Buffer.from(`${delta("hi")}${event}data: [DONE]\n\n`);
    for (const size of [...sizes, rest.length]) {
      scanner.push(rest.subarray(0, size));
      rest = rest.subarray(size);
    }
    expect(scanner.status).toBe(status);
  });
});

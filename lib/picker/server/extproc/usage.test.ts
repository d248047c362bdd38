import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../../test/harness/property.ts";
import { UsageScanner } from "./usage.ts";

function scan(response, sizes = []) {
  const scanner = new UsageScanner();
  let rest = Buffer.from(response);
  for (const size of [...sizes, rest.length]) {
    scanner.push(rest.subarray(0, size));
    rest = rest.subarray(size);
  }
  return scanner.usage;
}

const events = (...values) =>
  `${values.map((value) => `data: ${JSON.stringify(value)}\n\n`).join("")}data: [DONE]\n\n`;
const counts = (inputTokens, outputTokens, cachedTokens) => ({ inputTokens, outputTokens, cachedTokens });
const cuts = fc.array(fc.nat(40), { maxLength: 200, size: "max" });

test.each([
  ["an embedding", '{"data":[],"usage":{"prompt_tokens":5,"prompt_tokens_details":null}}', counts(5, 0)],
  [
    "indented JSON",
    JSON.stringify({ usage: { prompt_tokens: 5, completion_tokens: 2 } }, null, 2),
    counts(5, 2),
  ],
  [
    "running totals",
    events(...[1, 2, 3].map((completion_tokens) => ({ usage: { prompt_tokens: 5, completion_tokens } }))),
    counts(5, 3),
  ],
  [
    "the Responses API, with a tool that has a parameter named usage",
    events({
      response: {
        usage: { input_tokens: 9, output_tokens: 2, input_tokens_details: { cached_tokens: 8 } },
        tools: [{ properties: { usage: { type: "string" } }, required: ["usage"] }],
      },
    }),
    counts(9, 2, 8),
  ],
  [
    "Anthropic's messages",
    events(
      { message: { usage: { input_tokens: 3, cache_read_input_tokens: 16, output_tokens: 1 } } },
      { usage: { output_tokens: 12 } },
    ),
    counts(19, 12, 16),
  ],
  ["a stream without usage", events({ usage: null }), undefined],
  ["counts that are no counts", '{"usage":{"prompt_tokens":-1,"completion_tokens":"2"}}', undefined],
])("reads %s, wherever it is cut", (_, response, expected) => {
  forAll([cuts], (sizes) => expect(scan(response, sizes)).toEqual(expected), 50);
});

test("generated text cannot pass for usage, before it or after", () => {
  const bait = fc.constantFrom('"usage":{"prompt_tokens":999}', '"usage', "usage", "{", "}", "\\", "\n", "é");
  const deltas = fc.array(fc.array(bait).map((parts) => ({ content: parts.join(""), usage: null })));
  forAll([deltas, deltas, fc.nat(), fc.nat(), cuts], (before, after, input, output, sizes) => {
    const usage = {
      prompt_tokens: input,
      completion_tokens: output,
      prompt_tokens_details: { cached_tokens: 1 },
    };
    expect(scan(events(...before, { usage }, ...after), sizes)).toEqual(counts(input, output, 1));
  });
});

test("garbage gives the same result however it is cut, and never throws", () => {
  const piece = fc.constantFrom('"usage"', ":", "{", "}", " ", "\n", '"', '{"prompt_tokens":1}', "\xff");
  forAll([fc.array(piece, { maxLength: 60, size: "max" }), cuts], (pieces, sizes) =>
    expect(scan(pieces.join(""), sizes)).toEqual(scan(pieces.join(""))),
  );
});

test("an object that never ends is dropped, and does not hide a later one", () => {
  const response = `"usage":{${"x".repeat(100_000)}${events({ usage: { prompt_tokens: 5 } })}`;
  expect(scan(response, Array(100).fill(1000))).toEqual(counts(5, 0));
});

import { expect, test } from "bun:test";
import { ModelRenamer } from "./model-renamer.ts";

const NAME = 'chat "é"';
const event = (name, data) => `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;
const call = { type: "tool_use", input: { model: "v2" } };

test.each([
  [
    "a chat completion",
    "application/json",
    (model) => JSON.stringify({ choices: [{ message: { content: '"model":"v2" \\' } }], model }, null, 1),
  ],
  [
    "a message with a tool call",
    "application/json; charset=utf-8",
    (model) => JSON.stringify({ content: [call], model, metadata: { model: "v2" }, stop: ["model", "v2"] }),
  ],
  [
    "the events of all three APIs",
    "text/event-stream",
    (model) =>
      `: a comment with " and {\n\n${event("message_start", { message: { content: [call], model } })}` +
      event("response.created", { response: { metadata: { model: "v2" }, model }, delta: { model: "v2" } }) +
      `data: ${JSON.stringify({ model, object: "model" })}\n\ndata: {"model":null,"id":"a"}\n\ndata: [DONE]\n\n`,
  ],
])("%s gets the client's name, wherever it is cut", (_, type, bodyFor) => {
  const body = Buffer.from(bodyFor('v2 \\"'));
  for (let size = 1; size <= body.length; size++) {
    const renamer = ModelRenamer.for(NAME, type);
    const pieces = [];
    for (let at = 0; at < body.length; at += size) pieces.push(renamer.push(body.subarray(at, at + size)));
    expect(String(Buffer.concat(pieces))).toBe(bodyFor(NAME));
  }
});

test("a body that is compressed, or not JSON, is left alone", () => {
  expect(ModelRenamer.for(NAME, "application/json", "gzip")).toBeUndefined();
  expect(ModelRenamer.for(NAME, "audio/wav")).toBeUndefined();
  expect(ModelRenamer.for(undefined, "application/json")).toBeUndefined();
});

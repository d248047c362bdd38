import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { readPrompt } from "./prompt.ts";

const read = (body, headers = {}) => readPrompt(JSON.stringify(body), headers);
const joined = (part) => [part].flat().join("");
const textOf = (body) => read(body).parts.map(joined).join("|");

test.each([
  ["chat", { messages: [{ role: "user", content: "hello" }] }],
  ["content parts", { messages: [{ role: "user", content: [{ type: "text", text: "hello" }] }] }],
  ["a completion", { prompt: "hello" }],
  ["a batch", { prompt: ["hello", "again"] }],
  ["responses and embeddings", { input: "hello" }],
  ["SGLang's own API", { text: "hello" }],
  ["parts that are plain strings", { messages: [{ role: "user", content: ["hello"] }] }],
  [
    "a tool's result",
    { messages: [{ role: "user", content: [{ type: "tool_result", content: [{ text: "hello" }] }] }] },
  ],
  [
    "a tool's call",
    { messages: [{ role: "assistant", content: [{ type: "tool_use", input: { say: "hello" } }] }] },
  ],
])("finds the text of %s", (_, body) => expect(textOf(body)).toContain("hello"));

test("key order and sampling settings do not change a prompt; tools and roles do", () => {
  const messages = [{ role: "user", content: "hi" }];
  const plain = textOf({ messages });
  expect(textOf({ temperature: 1, messages: [{ content: "hi", role: "user" }] })).toBe(plain);
  expect(textOf({ messages, tools: [{ name: "search" }] })).not.toBe(plain);
  expect(textOf({ messages: [{ role: "system", content: "hi" }] })).not.toBe(plain);
});

const billing = (hash) => `x-anthropic-billing-header: cc_version=2.1; cch=${hash};`;
const marked = (turn, part) => (turn === 1 ? { ...part, cache_control: { type: "ephemeral" } } : part);
const text = (text) => ({ type: "text", text });

test.each([
  ["a billing block", (turn) => ({ system: [text(billing(turn)), text("hello")], messages: [] })],
  ["a billing line", (turn) => ({ messages: [{ role: "system", content: `${billing(turn)}\nhello` }] })],
  ["a tool's cache mark", (turn) => ({ tools: [marked(turn, { name: "hello" })], messages: [] })],
  [
    "an image's cache mark",
    (turn) => ({ messages: [{ role: "user", content: ["hello", marked(turn, { type: "image" })] }] }),
  ],
  [
    "redacted thinking",
    (turn) => ({
      messages: [{ role: "assistant", content: [{ type: "redacted_thinking", data: turn }, text("hello")] }],
    }),
  ],
  ["an item's id", (id) => ({ input: [{ type: "function_call", id, name: "f", arguments: "hello" }] })],
  ["a reasoning item's id", (id) => ({ input: [{ type: "reasoning", id, summary: [text("hello")] }] })],
])("%s is not part of the prompt", (_, body) => {
  expect(textOf(body(1))).toContain("hello");
  expect(textOf(body(1))).toBe(textOf(body(2)));
});

test.each([
  { messages: [{ role: "user", content: [{ type: "tool_result", content: [{ type: "image" }] }] }] },
  {
    input: [{ type: "function_call_output", output: [{ type: "input_image", image_url: "a".repeat(9999) }] }],
  },
])("an image in a tool's result is media (%#)", (body) => {
  expect(read(body).hasMedia).toBe(true);
  expect(textOf(body).length).toBeWithin(4096, 4200);
});

test("only so many images are given their weight", () => {
  const content = Array(5000).fill({ type: "image" });
  expect(textOf({ messages: [{ role: "user", content }] }).length).toBeLessThan(1.2e6);
});

test("an image counts by its identity, not its size", () => {
  const showing = (url) => textOf({ messages: [{ role: "user", content: [{ image_url: { url } }] }] });
  expect(showing("a".repeat(100_000)).length).toBe(showing("b").length);
  expect(showing("a")).not.toBe(showing("b"));
});

test.each([
  [{ "content-type": "multipart/form-data; boundary=x" }],
  [{ "content-encoding": "gzip" }],
  [{ "content-type": "application/msgpack" }],
])("a body sent with %j is routed unread", (headers) =>
  expect(readPrompt("\x1f\x8b", headers)).toEqual(readPrompt(undefined, {})),
);

test("JSON is read whatever its headers say, and as Python writes it", () => {
  const form = { "content-type": "application/x-www-form-urlencoded" };
  expect(readPrompt('{"model":"m"}', form).model).toBe("m");
  expect(readPrompt(Buffer.from(' {"model":"m"}'), { "content-encoding": "gzip" }).model).toBe("m");
  const python = '{"model": "Infinity-7B", "logit_bias": {"5": -Infinity}, "top_p": NaN}';
  expect(readPrompt(python, {}).model).toBe("Infinity-7B");
});

test("a part whose type cannot be made a string is no image", () =>
  expect(read({ messages: [{ role: "user", content: [{ type: { toString: 1 } }] }] }).hasMedia).toBe(false));

test("too many values are refused unparsed, and a long text is not", async () => {
  expect((await readPrompt(`{"messages":[${"{},".repeat(250_000)}`, {})).malformed).toContain(
    "250000 objects",
  );
  expect((await readPrompt(`{"prompt":[${"0,".repeat(2_000_000)}`, {})).malformed).toContain(
    "2000000 values",
  );
  expect((await read({ prompt: '{"a":[]},'.repeat(250_000) })).parts[2][0]).toHaveLength(9 * 250_000);
});

test.each([
  (data) => ({ type: "image_url", image_url: { url: `data:image/png;base64,${data}` } }),
  (data) => ({ type: "image", source: { type: "base64", data } }),
  (data) => ({ type: "input_audio", input_audio: { data } }),
])("media is not parsed, and a conversation keeps its prefix as it grows large (%#)", async (part) => {
  const turn = (bytes) => ({
    role: "user",
    content: [part(crypto.getRandomValues(Buffer.alloc(bytes)).toBase64())],
  });
  const first = turn(60_000);
  const small = read({ messages: [first] });
  const reserved = [];
  const body = JSON.stringify({ messages: [first, ...Array.from({ length: 9 }, () => turn(60_000))] });
  const large = await readPrompt(body, {}, (bytes) => reserved.push(bytes) > 0);
  expect(large.parts.slice(0, 3)).toEqual(small.parts);
  expect(new Set(large.parts.slice(2).map(joined)).size).toBe(10);
  expect(reserved[0]).toBeLessThan(10_000);
});

test("of a body with more text than any model takes, only the short fields are read", async () => {
  const prompt = await read({ prompt: 'a\\"\\\\'.repeat(2 ** 21), model: "m", stream: true });
  expect(prompt).toMatchObject({ model: "m", parts: [], json: { prompt: {}, stream: true } });
});

test.each([
  ['{"prompt": "private', "the request body is not valid JSON"],
  ['["private"]', "the request body must be a JSON object"],
  ['{"model": ["private"]}', 'the field "model" must be a string'],
  [`{"a":${"[".repeat(200)}${"]".repeat(200)}}`, "the request body nests more than 128 levels deep"],
])("refuses a malformed body without quoting it (%#)", (body, malformed) =>
  expect(readPrompt(Buffer.from(body), {})).toMatchObject({ malformed, parts: [] }),
);

test("any JSON in the fields that it reads gives text", () => {
  const any = fc.jsonValue();
  const turn = fc.record({ role: fc.string(), content: any, tool_calls: any });
  const fields = {
    messages: fc.oneof(any, fc.array(turn)),
    prompt: any,
    tools: any,
    system: any,
    cache_salt: any,
  };
  forAll([fc.record(fields, { requiredKeys: [] })], (body) => {
    const { parts, cacheSalt } = read(body);
    for (const part of [cacheSalt, ...parts.flat()]) expect(part).toBeString();
  });
});

test.each([0, 3])(
  "a large body that is freed after %d turns, as its client leaves, has no prompt",
  async (turns) => {
    const image = { type: "image_url", image_url: { url: "A".repeat(5000) } };
    const body = Buffer.from(JSON.stringify({ messages: [{ content: [image, "long ".repeat(120_000)] }] }));
    const leaving = new AbortController();
    const reading = readPrompt(body, {}, undefined, leaving.signal);
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
    body.buffer.transfer(0);
    leaving.abort();
    expect((await reading).parts).toEqual([]);
  },
);

test("a member that a repeated key replaces may nest to any depth", () => {
  const body = `{"tools":${"[".repeat(100_000)}${"]".repeat(100_000)},"tools":[],"documents":[1.0]}`;
  expect(JSON.stringify(readPrompt(body, {}).json)).toBe('{"tools":[],"documents":[1.0]}');
});

import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import * as fc from "fast-check";
import { TIMEOUT_MS } from "../../../test/harness/process.ts";
import { forAll } from "../../../test/harness/property.ts";
import { byteTokenizer, folderOf, loadTokenizer } from "../../../test/harness/tokenizers.ts";

setDefaultTimeout(TIMEOUT_MS);

const services = [];
afterAll(() => services.map((service) => service.close()));

async function load(files) {
  services.push(await loadTokenizer(folderOf(files)));
  return services.at(-1);
}

/** Under a byte tokenizer the ids spell the prompt. The two markers read as [ and ]. */
function spelled(encoded) {
  if ("skipped" in encoded) return encoded;
  return Buffer.from([...encoded.ids].map((id) => ({ 256: 91, 257: 93 })[id] ?? id)).toString();
}

const user = (content) => ({ role: "user", content });
const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
const service = await load(byteTokenizer());

describe("request shapes", () => {
  test.each([
    ["a completion", { prompt: "Hi" }, "Hi"],
    ["a list of one prompt", { prompt: ["Hi"] }, "Hi"],
    ["token ids", { prompt: [[72, 105]] }, "Hi"],
    ["SGLang's text", { text: "Hi" }, "Hi"],
    ["SGLang's ids", { input_ids: [72, 105] }, "Hi"],
    ["an embedding", { input: "Hi" }, "Hi"],
    ["a truncated prompt", { prompt: "Oh Hi", truncate_prompt_tokens: 2 }, "Hi"],
    ["a chat", { messages: [user("Hi")] }, "[user\nHi]\n[assistant\n"],
    ["no generation prompt", { messages: [user("Hi")], add_generation_prompt: false }, "[user\nHi]\n"],
    ["null content", { messages: [user(null)] }, "[user\n]\n[assistant\n"],
    [
      "Anthropic's system",
      { system: [{ type: "text", text: "S" }], messages: [] },
      "[system\nS]\n[assistant\n",
    ],
    ["a response", { input: "Hi", stream: true }, "[user\nHi]\n[assistant\n"],
  ])("%s", (_, body, prompt) => expect(spelled(service.encode(body))).toBe(prompt));

  test("the path settles what the body leaves open", () => {
    expect(spelled(service.encode({ input: "Hi" }, "/v1/responses"))).toBe("[user\nHi]\n[assistant\n");
    expect(spelled(service.encode({ messages: [user("Hi")] }, "/v1/embeddings"))).toBe("[user\nHi]\n");
  });

  test.each([
    ["no_prompt", { query: "Hi" }],
    ["batch", { prompt: ["a", "b"] }],
    ["unsupported", { prompt: [1, -1] }],
    ["unsupported", { input: "Hi", previous_response_id: "r1" }],
    ["unsupported", { messages: [user("Hi")], chat_template: "{{ 1 }}" }],
    ["unsupported", { messages: [user([{ type: "hologram" }])] }],
    ["unsupported", { messages: [user([image])] }],
    ["unsupported", { prompt: "def f(", suffix: "return x" }],
  ])("%s: %j", (reason, body) => {
    const before = service.health().skipped[reason] ?? 0;
    expect(service.encode(body)).toEqual({ skipped: reason });
    expect(service.health().skipped[reason]).toBe(before + 1);
  });

  test("any JSON gives ids or a reason", () => {
    const value = fc.jsonValue({ maxDepth: 3 });
    const part = fc.record({ type: fc.constantFrom("text", "image_url"), text: value }, { requiredKeys: [] });
    const message = fc.record({ role: value, content: fc.oneof(value, fc.array(part)), tool_calls: value });
    const messages = fc.oneof(value, fc.array(message));
    const fields = {
      messages,
      input: messages,
      prompt: value,
      tools: value,
      continue_final_message: fc.boolean(),
    };
    forAll([fc.record(fields, { requiredKeys: [] })], (body) => {
      const encoded = service.encode(body);
      expect(encoded.ids instanceof Uint32Array || typeof encoded.skipped === "string").toBe(true);
    });
  });

  test("content that cannot be made into text is skipped", () => {
    const body = { messages: [user({ toString: 1, valueOf: 1 })], continue_final_message: true };
    expect(service.encode(body)).toEqual({ skipped: "unsupported" });
  });
});

describe("templates", () => {
  const body = {
    messages: [
      user([
        { type: "text", text: "a" },
        { type: "text", text: "b" },
      ]),
    ],
  };

  test("one that reads parts gets them, and any other gets their texts joined", async () => {
    const template = "{% for m in messages %}{% for p in m.content %}<{{ p.text }}>{% endfor %}{% endfor %}";
    const encoded = (await load(byteTokenizer({ template }))).encode(body);
    expect(spelled(encoded)).toBe("<a><b>");
    expect(spelled(service.encode(body))).toBe("[user\na\nb]\n[assistant\n");
  });

  test("a template's own file wins over the config, and tool_use is chosen for tools", async () => {
    const template = [
      { name: "default", template: "old" },
      { name: "tool_use", template: "{{ tools | tojson }}" },
    ];
    const named = await load({ ...byteTokenizer({ template }), "chat_template.jinja": "new" });
    expect(spelled(named.encode(body))).toBe("new");
    expect(spelled(named.encode({ ...body, tools: [{ function: { parameters: {}, name: "f" } }] }))).toBe(
      '[{"type": "function", "function": {"name": "f", "description": null, "parameters": {}}}]',
    );
  });

  test.each([
    ["no_chat_template", null],
    ["template_error", "{{ raise_exception('no') }}"],
    ["template_error", "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"],
    ["template_error", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"],
    [
      "template_error",
      "{% set n = namespace(s='a') %}{% for a in range(40) %}{% set n.s = n.s + n.s %}{% endfor %}",
    ],
  ])("%s: %s", async (skipped, template) => {
    expect((await load(byteTokenizer({ template }))).encode(body)).toEqual({ skipped });
  });
});

describe("the worker", () => {
  const text = (salt, chars) => Array.from({ length: chars / 8 }, (_, at) => `${salt}${at}th`).join(" ");
  const libraryOnly = byteTokenizer({ normalizer: { type: "Lowercase" } });

  test("a short prompt overtakes the long ones that came first", async () => {
    const slow = await load(libraryOnly);
    const order = [];
    const send = async (name, prompt) => {
      expect(spelled(await slow.encode({ prompt }))).toBe(prompt);
      order.push(name);
    };
    await Promise.all([
      ...["a", "b", "c"].map((salt) => send("long", text(salt, 100_000))),
      send("short", "hi"),
    ]);
    expect(order.at(-1)).toBe("long");
  });

  test("past its backlog long prompts are turned away, and closing answers those that wait", async () => {
    const slow = await load(libraryOnly);
    const waiting = ["a", "b", "c", "d"].map((salt) => slow.encode({ prompt: salt.repeat(800_000) }));
    slow.close();
    const reasons = (await Promise.all(waiting)).map(({ skipped }) => skipped);
    expect(reasons).toEqual(["not_loaded", "not_loaded", "busy", "busy"]);
  });
});

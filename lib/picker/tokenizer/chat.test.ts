// What vllm-rs cannot judge: where vLLM's Python renderer differs from it, SGLang, and models rendered by code.
import { afterAll, describe, expect, mock, setDefaultTimeout, test } from "bun:test";
import * as fc from "fast-check";
import { TIMEOUT_MS } from "../../../test/harness/process.ts";
import { forAll } from "../../../test/harness/property.ts";
import { byteTokenizer, folderOf, loadTokenizer } from "../../../test/harness/tokenizers.ts";
import { whyRenderedByCode } from "./code-rendering.ts";
import { loads, restoreLiterals } from "./python-json.ts";

setDefaultTimeout(TIMEOUT_MS);

const template =
  "{% for t in tools or [] %}{{ t | tojson }};{% endfor %}{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}";
const folder = folderOf(byteTokenizer({ template }));
const [vllm, sglang] = await Promise.all(
  ["vllm", "sglang"].map((engine) => loadTokenizer(folder, {}, engine)),
);
afterAll(() => [vllm, sglang].map((service) => service.close()));

const promptOf = (service, path, body) =>
  Buffer.from([...service.encode(body, `/v1/${path}`).ids]).toString();
const says = (role, content) => ({ role, content });
const parts = (...texts) => texts.map((text) => ({ type: "text", text }));
const tool = (name) => ({ type: "function", function: { parameters: {}, name } });
const hi = [says("user", "Hi")];

describe("vLLM, in Python", () => {
  test("moves a later developer's message into the first system message", () => {
    const messages = [says("system", "A"), ...hi, says("developer", "B")];
    expect(promptOf(vllm, "chat/completions", { messages })).toBe("system:A\n\nB;user:Hi;");
  });

  test("prints defer_loading on the tool and on its function", () => {
    expect(
      promptOf(vllm, "chat/completions", { messages: hi, tools: [{ ...tool("f"), defer_loading: true }] }),
    ).toBe(
      '{"type": "function", "function": {"name": "f", "description": null, "parameters": {}, "defer_loading": true}, "defer_loading": true};user:Hi;',
    );
  });
});

describe("SGLang", () => {
  const printed = (name) =>
    `{"type": "function", "function": {"parameters": {}, "name": "${name}", "description": null}};`;
  const tools = [tool("f"), tool("g")];

  test.each([
    [
      "keeps the order of a tool's keys",
      "chat/completions",
      { messages: hi, tools },
      `${printed("f")}${printed("g")}user:Hi;`,
    ],
    [
      "shows only the tool that is chosen",
      "chat/completions",
      { messages: hi, tools, tool_choice: tool("g") },
      `${printed("g")}user:Hi;`,
    ],
    [
      "shows no tool if none may be called",
      "chat/completions",
      { messages: hi, tools, tool_choice: "none" },
      "user:Hi;",
    ],
    [
      "joins parts with a space",
      "chat/completions",
      { messages: [says("user", parts("a", "b"))] },
      "user:a b;",
    ],
    [
      "joins system blocks with a line break",
      "messages",
      { system: parts("A", "B"), messages: hi },
      "system:A\nB;user:Hi;",
    ],
    [
      "labels a developer's message",
      "responses",
      { input: [says("developer", "A"), ...hi] },
      "system:Developer instructions:\nA;user:Hi;",
    ],
  ])("%s", (_, path, body, prompt) => expect(promptOf(sglang, path, body)).toBe(prompt));
});

test.each([
  ["vllm", { architecture: "GptOssForCausalLM" }, "auto", true],
  ["vllm", { hasHarmonyTokens: true }, "hf", true],
  ["sglang", { architecture: "GptOssForCausalLM" }, "auto", false],
  ["vllm", { hasMistralFormat: true }, "auto", true],
  ["vllm", { hasMistralFormat: true }, "hf", false],
  ["vllm", { architecture: "DeepseekV32ForCausalLM" }, "auto", true],
  ["vllm", { architecture: "DeepseekV3ForCausalLM" }, "auto", false],
  ["vllm", { architecture: "LlamaForCausalLM" }, "mistral", true],
])("%s with %j in mode %s renders by code: %p", (engine, model, mode, isByCode) => {
  expect(whyRenderedByCode(engine, model, mode) !== undefined).toBe(isByCode);
});

test("JSON keeps what Python keeps: floats, long integers and the order of keys", () => {
  const text = '{"b":[20.0,-0.0,9007199254740993,0.5],"404":"\\\\","2":{"\\"":1}}';
  expect(JSON.stringify(loads(text))).toBe(text);
});

test("any JSON that Python wrote is printed again as it was", () => {
  const key = fc.constantFrom("a", "b", "ab", "0", "7", "404", "1a", "", '"', "\\", "\n", "__proto__");
  const scalar = fc.constantFrom(
    "1",
    "20.0",
    "0.5",
    "-0.0",
    "1e+21",
    "9007199254740993",
    "null",
    '"1.0\\\\"',
  );
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      scalar,
      fc.array(tie("json"), { maxLength: 3 }).map((items) => `[${items}]`),
      fc
        .uniqueArray(fc.tuple(key, tie("json")), { selector: ([name]) => name, maxLength: 4 })
        .map((members) => `{${members.map(([name, value]) => `${JSON.stringify(name)}:${value}`)}}`),
    ),
  }));
  forAll([json], (text) => expect(JSON.stringify(loads(text))).toBe(text), 500);
});

test("a key is not taken for another that is spelt like its escape", () => {
  const text = String.raw`{"\\n":1,"\n":2.0,"7":3}`;
  expect(JSON.stringify(loads(text))).toBe(text);
});

test.each([
  ["the request", (members) => `{"tools":[],${members}}`, (body) => body],
  ["a tool", (members) => `{"tools":[{${members}}]}`, (body) => body.tools[0]],
])("a key that is repeated in %s does not multiply the work on its value", (_, around, holderIn) => {
  const text = around(`${'"a":{},'.repeat(100)}"a":{"b":1}`);
  const body = JSON.parse(text);
  const ownKeys = mock(Reflect.ownKeys);
  holderIn(body).a = new Proxy({ b: 1 }, { ownKeys });
  restoreLiterals(body, text);
  expect(ownKeys).toHaveBeenCalledTimes(1);
});

// From a request's body to ids, against Python's transformers on real tokenizers.
import { afterAll, expect, test } from "bun:test";
import { TokenizerService } from "../lib/picker/tokenizer/service.ts";
import { CONVERSATIONS, TOOLS } from "./harness/conversations.ts";
import { startHub } from "./harness/hub.ts";
import { oddTexts } from "./harness/odd-text.ts";
import { suite } from "./harness/suite.ts";
import { filesIn, loadTokenizer, reaches, realTokenizer, TOKENIZERS } from "./harness/tokenizers.ts";
import { askTransformers, TRANSFORMERS } from "./harness/transformers.ts";

const { parts: _, ...CHATS } = CONVERSATIONS;
const PROSE = await Bun.file(import.meta.path).text();
const user = (content) => ({ role: "user", content });

/** Each case is a request's body, and the call to transformers that an engine makes for it. */
const completions = (texts) => texts.map((text) => [{ prompt: text }, { text }]);

function chat({ messages, tools, ...variables }) {
  const asSent = messages.map((message) => ({
    ...message,
    tool_calls: message.tool_calls?.map((call) => ({
      ...call,
      function: { ...call.function, arguments: JSON.stringify(call.function.arguments) },
    })),
  }));
  return [
    { messages: asSent, tools, chat_template_kwargs: variables },
    { messages, tools, add_generation_prompt: true, ...variables },
  ];
}

const turns = [...oddTexts(12, 600), PROSE.repeat(12)].map((content, at) => ({
  role: at % 2 ? "assistant" : "user",
  content,
}));
const prefilled = [user("Count"), { role: "assistant", content: "One, two, " }];
const call = { id: "c1", type: "function", function: { name: "now", arguments: {} } };

const CHAT_CASES = [
  ...Object.values(CHATS).map(chat),
  // A conversation as it grows, so that each turn finds the ones before it in the cache.
  ...turns.map((_, at) => chat({ messages: turns.slice(0, at + 1) })),
  [
    {
      messages: [
        user([
          { type: "text", text: "a" },
          { type: "text", text: "b" },
        ]),
      ],
    },
    { messages: [user("a\nb")], add_generation_prompt: true },
  ],
  [
    { messages: prefilled, continue_final_message: true, add_generation_prompt: false },
    { messages: prefilled, continue_final_message: true },
  ],
  [
    {
      instructions: "Be brief",
      input: [
        user([{ type: "input_text", text: "Time?" }]),
        { type: "function_call", call_id: "c1", name: "now", arguments: "{}" },
        { type: "function_call_output", call_id: "c1", output: "noon" },
      ],
      tools: TOOLS.map((tool) => ({ ...tool.function, type: "function" })),
    },
    chat({
      messages: [
        { role: "system", content: "Be brief" },
        user("Time?"),
        { role: "assistant", content: "", tool_calls: [call] },
        { role: "tool", content: "noon" },
      ],
      tools: TOOLS,
    })[1],
  ],
];

const TEXT_CASES = [
  ...completions([...oddTexts(100, 30), PROSE.repeat(12), `${PROSE.repeat(12)} and more`]),
  [{ input: ["Embed this"] }, { text: "Embed this" }],
  [
    { prompt: "Bare", add_special_tokens: false },
    { text: "Bare", add_special_tokens: false },
  ],
  // AutoTokenizer rebuilds some pipelines from the class that the config names. On plain text they agree.
  [{ prompt: "It's 2 o'clock.\n\nGo!" }, { text: "It's 2 o'clock.\n\nGo!", auto: true }],
];

const CASES = {
  gpt2: TEXT_CASES,
  roberta: TEXT_CASES,
  t5: TEXT_CASES,
  bert: TEXT_CASES,
  smollm2: [...TEXT_CASES, ...CHAT_CASES],
  smollm3: [...TEXT_CASES, ...CHAT_CASES],
};

suite("ids equal those of transformers", [...TOKENIZERS, ...TRANSFORMERS], () => {
  const services = [];
  afterAll(() => services.map((service) => service.close()));

  let answers;
  async function expectedOf(name) {
    const questions = Object.entries(CASES).flatMap(([name, cases]) =>
      cases.map(([, question]) => ({ folder: realTokenizer(name), ...question })),
    );
    answers ??= askTransformers(questions);
    return (await answers).filter((_, at) => questions[at].folder === realTokenizer(name));
  }

  test.each(Object.keys(CASES))("%s", async (name) => {
    const [expected, service] = await Promise.all([expectedOf(name), loadTokenizer(realTokenizer(name))]);
    services.push(service);
    const wrong = [];
    for (const [at, [body]] of CASES[name].entries()) {
      const { ids = [] } = await service.encode(body);
      if (!Bun.deepEquals([...ids], expected[at])) wrong.push(JSON.stringify(body).slice(0, 200));
    }
    expect(wrong).toEqual([]);
    expect(service.health().skipped).toEqual({});
  });

  test("and transformers loads what the picker has cached", async () => {
    const hub = startHub({ "org/model": { files: filesIn(realTokenizer("smollm2")) } });
    const env = hub.env();
    const service = new TokenizerService({ name: "org/model" }, { env });
    services.push(service);
    await reaches(service, "ready");
    await hub.stop();
    const [ids] = await askTransformers([{ folder: "org/model", text: "Hello there" }], {
      HF_HOME: env.HF_HOME,
    });
    expect([...service.encode({ prompt: "Hello there" }).ids]).toEqual(ids);
  });
});

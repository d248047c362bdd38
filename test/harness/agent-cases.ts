// Requests on which to compare the picker's ids with an engine's: fixed ones, and seeded ones without end.
import * as fc from "fast-check";
import {
  AGENT_REQUESTS,
  AGENT_TOOLS,
  anthropicRequest,
  chatRequest,
  literal,
  request,
  responsesRequest,
} from "./agent-requests.ts";

const read = { name: "read_file", input: { path: "/src/main.py", limit: 40 }, result: ['print("héllo")\n'] };
const shell = {
  name: "shell",
  input: { command: ["ls", "-l"], timeout: literal("20.0") },
  result: ["a.txt", "b.txt"],
};
const SESSION = {
  system: ["You are a coding agent.", "\nKeep answers short.\n"],
  tools: AGENT_TOOLS,
  turns: [
    { user: ["<system-reminder>Be careful.</system-reminder>", "Why does the build fail?"] },
    { reasoning: "I should look first.", say: "Let me look.", calls: [read, shell] },
    { say: "A file is missing.", calls: [] },
    { user: ["Fix it"] },
    { reasoning: "One more read.", calls: [read] },
  ],
};
const SMALL_TALK = {
  system: ["Be brief."],
  tools: [],
  turns: [{ user: ["Hi"] }, { say: "Hello.", calls: [] }, { user: ["Go on"] }],
};
const WITH_NOTE = {
  ...SESSION,
  turns: [...SESSION.turns.slice(0, 4), { note: "The user changed a file." }, { user: ["And test it"] }],
};

const user = (content) => ({ role: "user", content });
const chat = (messages, more) => request("/v1/chat/completions", { messages, ...more });
const messages = (turns, more) => request("/v1/messages", { max_tokens: 4, messages: turns, ...more });
const responses = (input, more) => request("/v1/responses", { input, ...more });
const text = (text) => ({ type: "text", text });
const lookup = {
  type: "function",
  name: "lookup",
  description: "Finds an issue",
  parameters: AGENT_TOOLS[0].schema,
};
const patchTool = {
  type: "custom",
  name: "apply_patch",
  description: "Edits files",
  format: { type: "grammar", syntax: "lark", definition: 'start: "*** Begin" /.+/' },
};
const deferred = {
  name: "later",
  description: "Loaded on demand",
  input_schema: { properties: {} },
  defer_loading: true,
};

export const FIXED_CASES = {
  ...Object.fromEntries(
    Object.entries(AGENT_REQUESTS).flatMap(([api, requestFor]) => [
      [`${api}: small talk`, requestFor(SMALL_TALK)],
      [`${api}: an agent's session`, requestFor(SESSION)],
      [`${api}: a note in the middle`, requestFor(WITH_NOTE)],
      [`${api}: no thinking`, requestFor({ ...SMALL_TALK, effort: "none" })],
      [`${api}: high effort`, requestFor({ ...SMALL_TALK, effort: "high" })],
      [
        `${api}: template arguments`,
        requestFor(SMALL_TALK, { chat_template_kwargs: { enable_thinking: false } }),
      ],
    ]),
  ),
  "chat: strict tools": chatRequest(SESSION, { strict: true }),
  "chat: no tool may be called": chatRequest(SESSION, { tool_choice: "none" }),
  "chat: one tool must be called": chatRequest(SESSION, {
    tool_choice: { type: "function", function: { name: "shell" } },
  }),
  "chat: a deferred tool": chat([user("Hi")], {
    tools: [{ type: "function", function: { ...lookup, type: undefined }, defer_loading: true }],
  }),
  "chat: a developer": chatRequest(WITH_NOTE, { systemRole: "developer" }),
  "chat: a billing line": chatRequest({
    ...SMALL_TALK,
    system: ["x-anthropic-billing-header: cch=1;\nBe brief."],
  }),
  "chat: empty parts": chat([user([text(""), text("a"), text(""), text("b")])]),
  "chat: broken arguments": chat([
    user("Hi"),
    {
      role: "assistant",
      tool_calls: [{ id: "c00000001", type: "function", function: { name: "shell", arguments: '{"comm' } }],
    },
    { role: "tool", tool_call_id: "c00000001", content: "error" },
  ]),
  "chat: a continued answer": chat([user("Count"), { role: "assistant", content: "One, two, " }], {
    continue_final_message: true,
    add_generation_prompt: false,
  }),
  "chat: truncated on the left": chatRequest(SMALL_TALK, { truncate_prompt_tokens: 9 }),
  "chat: truncated on the right": chatRequest(SMALL_TALK, {
    truncate_prompt_tokens: 9,
    truncation_side: "right",
  }),
  "anthropic: text after a tool's result": messages([
    user("Hi"),
    {
      role: "assistant",
      content: [
        { type: "redacted_thinking", data: "x" },
        { type: "tool_use", id: "c00000001", name: "shell", input: {} },
      ],
    },
    user([{ type: "tool_result", tool_use_id: "c00000001", content: [], is_error: true }, text("Try again")]),
  ]),
  "anthropic: a tool found by search": messages(
    [
      user("Hi"),
      {
        role: "assistant",
        content: [{ type: "tool_use", id: "c00000001", name: "search", input: { query: "later" } }],
      },
      user([
        {
          type: "tool_result",
          tool_use_id: "c00000001",
          content: [{ type: "tool_reference", tool_name: "later" }],
        },
      ]),
    ],
    { tools: [deferred] },
  ),
  "anthropic: a tool added later": messages(
    [
      user("Hi"),
      {
        role: "system",
        content: [{ type: "tool_addition", tool: { type: "tool_reference", name: "later" } }],
      },
    ],
    { tools: [deferred] },
  ),
  "anthropic: adaptive thinking": anthropicRequest(SESSION, { thinking: { type: "adaptive" } }),
  "responses: a string": responses("Hi"),
  "responses: plain messages": responses([
    user("Hi"),
    { role: "assistant", content: "Hello." },
    user("Go on"),
  ]),
  "responses: a reasoning summary": responses([
    user("Hi"),
    { type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text: "A greeting." }] },
    { role: "assistant", content: "Hello." },
    user("Go on"),
  ]),
  "responses: an unfinished answer": responses([
    user("Count"),
    {
      type: "message",
      id: "m1",
      role: "assistant",
      status: "incomplete",
      content: [{ type: "output_text", text: "One, two,", annotations: [] }],
    },
  ]),
  "responses: a custom tool": responsesRequest(SESSION, {
    moreTools: [patchTool],
    moreItems: [
      { type: "custom_tool_call", call_id: "c00000099", name: "apply_patch", input: "*** Begin\n+é" },
      { type: "custom_tool_call_output", call_id: "c00000099", output: "Done" },
    ],
  }),
  "responses: a namespace": responsesRequest(SESSION, {
    moreTools: [{ type: "namespace", name: "tracker", description: "Issues", tools: [lookup] }],
    moreItems: [
      {
        type: "function_call",
        call_id: "c00000099",
        namespace: "tracker",
        name: "lookup",
        arguments: '{"path": "7"}',
      },
      { type: "function_call_output", call_id: "c00000099", output: "Open" },
    ],
  }),
  "responses: a tool found by search": responsesRequest(SESSION, {
    moreTools: [{ type: "tool_search", execution: "client" }],
    moreItems: [
      { type: "tool_search_call", call_id: "c00000099", execution: "client", arguments: { query: "issues" } },
      { type: "tool_search_output", call_id: "c00000099", execution: "client", tools: [lookup] },
    ],
  }),
  "responses: tools among the items": responses([
    { type: "additional_tools", role: "developer", tools: [lookup] },
    user("Hi"),
  ]),
  "completions: text": request("/v1/completions", { prompt: "Once upon 1 time,\n" }),
  "completions: truncated": request("/v1/completions", {
    prompt: "Once upon a time",
    truncate_prompt_tokens: 2,
    truncation_side: "right",
  }),
};

const PIECES = [
  "Fix",
  "the build",
  " ",
  "\n",
  "\n\n",
  "\t",
  "naïve",
  "東京",
  "😀",
  '"quoted"',
  "it's",
  "a\\b",
  "<div>",
  "x = 1.0",
  "{}",
  "&",
  "42",
];
const prose = fc
  .array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 8 })
  .map((pieces) => `${pieces.join(" ")}.`);
const padded = fc
  .tuple(fc.constantFrom("", "", " ", "\n"), prose, fc.constantFrom("", "", "\n"))
  .map((pieces) => pieces.join(""));
const texts = fc.array(padded, { minLength: 1, maxLength: 2 });
const maybe = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
const number = fc.oneof(
  fc.integer({ min: -5, max: 5000 }),
  fc.constantFrom("20.0", "0.5", "1e-3", "9007199254740993").map(literal),
);

const call = fc.oneof(
  fc.record({
    name: fc.constant("read_file"),
    input: fc.record({ path: prose, limit: maybe(number) }),
    result: texts,
  }),
  fc.record({
    name: fc.constant("shell"),
    input: fc.record({ command: texts, timeout: maybe(number) }),
    result: texts,
  }),
  fc.record({
    name: fc.constant("report"),
    input: fc.record({
      counts: fc.record({ total: number, "#404": number, "#200": fc.constant(null) }),
      done: fc.boolean(),
    }),
    result: texts,
  }),
);
const step = fc.record({
  reasoning: maybe(padded),
  say: maybe(padded),
  calls: fc.array(call, { minLength: 1, maxLength: 2 }),
});
const exchange = fc.record({
  user: texts,
  steps: fc.array(step, { maxLength: 2 }),
  reasoning: maybe(padded),
  say: padded,
});

const session = fc
  .record({
    system: fc.array(padded, { maxLength: 2 }),
    tools: fc.subarray(AGENT_TOOLS),
    exchanges: fc.array(exchange, { minLength: 1, maxLength: 3 }),
    effort: fc.constantFrom(undefined, undefined, undefined, "none", "low", "high"),
    note: fc.oneof({ weight: 5, arbitrary: fc.constant(undefined) }, prose),
  })
  .map(({ exchanges, note, ...rest }) => {
    const turns = exchanges.flatMap(({ user, steps, ...answer }, at) => [
      ...(note && at === 1 ? [{ note }] : []),
      { user },
      ...(rest.tools.length > 0 ? steps : []),
      { ...answer, calls: [] },
    ]);
    // The last answer is the one that the request asks for.
    return { ...rest, turns: turns.slice(0, -1) };
  });

/** The same for the same seed, in the three APIs by turns. */
export function generatedCases(seed, count) {
  const apis = Object.values(AGENT_REQUESTS);
  return fc.sample(session, { seed, numRuns: count }).map((each, at) => apis[at % apis.length](each));
}

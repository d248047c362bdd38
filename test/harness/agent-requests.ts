// An agent's session, and the request for it in each of the three chat APIs, shaped as their usual clients send it.
//
// A session is { system: [text], tools: [{name, description, schema}], turns, effort? }. A turn is
// { user: [text] }, { note: text } or { reasoning?, say?, calls: [{name, input, result: [text]}] }.

/** Written as Python writes a float, or an integer too long for a double. */
export const literal = (text) => JSON.rawJSON(text);

/** A key of "#404" is sent as "404", in its place. */
const json = (value) => JSON.stringify(value).replaceAll('"#', '"');
export const request = (path, body) => ({ path, body: json({ model: "tiny", ...body }) });

/** Nine letters and digits, as Mistral's templates demand. */
const callId = (turn, call) => `c${String(turn * 10 + call).padStart(8, "0")}`;
const parts = (type, texts) => texts.map((text) => ({ type, text }));
const plainIfOne = (type, texts) => (texts.length === 1 ? texts[0] : parts(type, texts));
const CACHED = { cache_control: { type: "ephemeral" } };

/** As the OpenAI SDKs send it. */
export function chatRequest(
  { system, tools, turns, effort },
  { strict, systemRole = "system", ...more } = {},
) {
  const messages = turns.flatMap(({ user, note, reasoning, say = null, calls }, at) => {
    if (user) return { role: "user", content: plainIfOne("text", user) };
    if (note) return { role: systemRole, content: note };
    const tool_calls = calls.map(({ name, input }, call) => ({
      id: callId(at, call),
      type: "function",
      function: { name, arguments: json(input) },
    }));
    const results = calls.map(({ result }, call) => ({
      role: "tool",
      tool_call_id: callId(at, call),
      content: plainIfOne("text", result),
    }));
    const thought = { [at % 4 === 1 ? "reasoning" : "reasoning_content"]: reasoning };
    return [
      { role: "assistant", content: say, ...thought, ...(calls.length > 0 && { tool_calls }) },
      ...results,
    ];
  });
  const functions = tools.map(({ name, description, schema }) => ({
    type: "function",
    function: { name, strict, parameters: schema, description },
  }));
  return request("/v1/chat/completions", {
    messages: [
      ...(system.length > 0 ? [{ role: systemRole, content: plainIfOne("text", system) }] : []),
      ...messages,
    ],
    tools: tools.length > 0 ? functions : undefined,
    reasoning_effort: effort,
    ...more,
  });
}

/** As Claude Code sends it: with a billing line that changes each time, and a cache mark that moves. */
export function anthropicRequest({ system, tools, turns, effort }, more = {}) {
  const messages = turns.flatMap(({ user, note, reasoning, say, calls }, at) => {
    if (user) return { role: "user", content: plainIfOne("text", user) };
    if (note) return { role: "system", content: note };
    const content = [
      ...(reasoning ? [{ type: "thinking", thinking: reasoning, signature: `signed${at}` }] : []),
      ...(say ? parts("text", [say]) : []),
      ...calls.map(({ name, input }, call) => ({ type: "tool_use", id: callId(at, call), name, input })),
    ];
    const results = calls.map(({ result }, call) => ({
      tool_use_id: callId(at, call),
      type: "tool_result",
      content: plainIfOne("text", result),
      ...(at === turns.length - 1 && CACHED),
    }));
    return [
      { role: "assistant", content },
      ...(calls.length > 0 ? [{ role: "user", content: results }] : []),
    ];
  });
  const billing = `x-anthropic-billing-header: cc_version=2.1.0; cc_entrypoint=cli; cch=${Bun.hash.crc32(json(turns))};`;
  const definitions = tools.map(({ name, description, schema }) => ({
    name,
    description,
    input_schema: schema,
  }));
  return request("/v1/messages", {
    messages,
    system: [...parts("text", [billing]), ...parts("text", system).map((part) => ({ ...part, ...CACHED }))],
    tools: tools.length > 0 ? definitions : undefined,
    metadata: { user_id: "someone" },
    max_tokens: 4,
    ...(effort === "none" ? { thinking: { type: "disabled" } } : effort && { output_config: { effort } }),
    ...more,
  });
}

/** As Codex sends it: the whole conversation each time, as items. */
export function responsesRequest(
  { system: [instructions, ...rules], tools, turns, effort },
  { moreTools = [], moreItems = [], ...more } = {},
) {
  const message = (role, type, texts) => ({ type: "message", role, content: parts(type, texts) });
  const items = turns.flatMap(({ user, note, reasoning, say, calls }, at) => {
    if (user) return message("user", "input_text", user);
    if (note) return message("developer", "input_text", [note]);
    return [
      ...(reasoning
        ? [{ type: "reasoning", id: `rs_${at}`, summary: [], content: parts("reasoning_text", [reasoning]) }]
        : []),
      ...(say ? [message("assistant", "output_text", [say])] : []),
      ...calls.map(({ name, input }, call) => ({
        type: "function_call",
        name,
        arguments: json(input),
        call_id: callId(at, call),
      })),
      ...calls.map(({ result }, call) => ({
        type: "function_call_output",
        call_id: callId(at, call),
        output: plainIfOne("input_text", result),
      })),
    ];
  });
  const functions = tools.map(({ name, description, schema }) => ({
    type: "function",
    name,
    description,
    strict: false,
    parameters: schema,
  }));
  return request("/v1/responses", {
    instructions,
    input: [...(rules.length > 0 ? [message("developer", "input_text", rules)] : []), ...items, ...moreItems],
    tools: [...functions, ...moreTools],
    reasoning: effort && { effort },
    store: false,
    ...more,
  });
}

export const AGENT_REQUESTS = { chat: chatRequest, anthropic: anthropicRequest, responses: responsesRequest };

const object = (properties, required = Object.keys(properties).slice(0, 1)) => ({
  type: "object",
  properties,
  required,
});

export const AGENT_TOOLS = [
  {
    name: "read_file",
    description:
      'Reads a file.\n\n- The path must be "absolute".\n- Lines are cut at 2,000 characters → <more>',
    schema: {
      ...object({
        path: { type: "string", description: "The file's path" },
        limit: { type: "integer", minimum: 0, description: "Lines to read" },
      }),
      additionalProperties: false,
      $schema: "http://json-schema.org/draft-07/schema#",
    },
  },
  {
    name: "shell",
    description: "Runs a command",
    schema: object({
      command: { type: "array", items: { type: "string" }, description: "The program and its arguments" },
      timeout: { type: "number", minimum: literal("0.0"), default: literal("120.0"), description: "Seconds" },
      mode: { type: "string", enum: ["read-only", "écriture"], description: "What it may do" },
    }),
  },
  {
    name: "report",
    description: "Reports counts by status",
    schema: object({
      counts: {
        ...object({ total: { type: "integer" }, "#404": { type: "integer" }, "#200": { type: "integer" } }, [
          "total",
        ]),
        description: "By status",
      },
      done: { type: "boolean", description: "Whether that is all" },
    }),
  },
];

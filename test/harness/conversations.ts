// Chats that reach the branches of real templates, in the form that a template receives.
export const TOOLS = [
  {
    type: "function",
    function: {
      name: "get_weather",
      description: 'Today\'s "weather" in a <city> & région,\n\tor 東京\u00a0😀',
      parameters: {
        type: "object",
        properties: {
          city: { type: "string", description: "The city's name" },
          unit: { type: "string", enum: ["°C", "°F"], default: "°C", description: "Unit" },
          days: { type: "array", items: { type: "integer" }, description: "Days ahead" },
          Tolerance: { type: "number", minimum: 0.00001, maximum: 2.5, nullable: true, description: "Error" },
          place: { type: "object", properties: { zip: { type: "string" } }, description: "Where" },
        },
        required: ["city"],
        additionalProperties: false,
      },
    },
  },
  {
    type: "function",
    function: { name: "now", description: "The time", parameters: { type: "object", properties: {} } },
  },
];

const system = { role: "system", content: " You are terse.\u0085\n" };
const user = (content) => ({ role: "user", content });
const assistant = (content, more = {}) => ({ role: "assistant", content, ...more });
const call = (id, name, args) => ({ id, type: "function", function: { name, arguments: args } });
const reasoning = { reasoning: "Hm.\n", reasoning_content: "Hm.\n", thinking: "Hm.\n" };

export const CONVERSATIONS = {
  "one turn": { messages: [user("Hello!")] },
  "several turns": {
    messages: [
      system,
      user("\ufeff What's 2+2? 😀 "),
      assistant("\n \n4\n"),
      user("And 一二三 × 12345?\r\n"),
    ],
  },
  "thinking turned off": {
    messages: [user("Why?"), assistant("<think>\nHm.\n</think>\n\nBecause."), user("Go on")],
    enable_thinking: false,
  },
  reasoning: {
    messages: [user("Why?"), assistant("Because.", reasoning), user("Go on")],
    reasoning_effort: "high",
  },
  "reasoning under one name": {
    messages: [user("Why?"), assistant("Because.", { reasoning: "Hm." })],
    preserve_thinking: true,
  },
  "tools on offer": { messages: [system, user("Is it raining?")], tools: TOOLS },
  "a tool's call and its result": {
    messages: [
      user("Is it raining?"),
      assistant("", {
        tool_calls: [
          call("call00001", "get_weather", {
            city: "Zürich",
            days: [1, 2],
            exact: true,
            place: { zip: null },
          }),
        ],
      }),
      { role: "tool", content: '{"rain": true}', tool_call_id: "call00001", name: "get_weather" },
    ],
    tools: TOOLS,
  },
  "two calls at once": {
    messages: [
      user("Time and weather?"),
      assistant("Looking.", {
        tool_calls: [call("call00001", "now", {}), call("call00002", "get_weather", { city: "Oslo" })],
      }),
      { role: "tool", content: "noon", tool_call_id: "call00001" },
      { role: "tool", content: "snow", tool_call_id: "call00002" },
      assistant("Snow at noon."),
      user("Thanks"),
    ],
    tools: TOOLS,
  },
  parts: {
    messages: [
      user([{ type: "text", text: "What is " }, { type: "image" }, { type: "text", text: "this?" }]),
    ],
  },
};

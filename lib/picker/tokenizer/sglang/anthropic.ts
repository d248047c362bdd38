// Anthropic's Messages API to a chat completion. Follows SGLang's entrypoints/anthropic/serving.py.
// How it treats thinking depends on its reasoning parser. This is what it does with one that uses <think>.
import { isObject, type JsonObject, objectsIn } from "../../../core/json.ts";
import { strip } from "../jinja/members.ts";
import { expectObjects, expectText, unsupported } from "../skip.ts";

type Part = { type: "text"; text: string } | { type: "tool_reference"; name: unknown };

interface Message extends JsonObject {
  content: string | Part[];
}

export function sglangChatFromAnthropic(
  body: JsonObject,
  keepsInlineSystem: boolean,
  readsReasoning: boolean,
): JsonObject {
  const turns = expectObjects(body.messages);
  const leading = keepsInlineSystem ? 0 : [...turns, {}].findIndex(({ role }) => role !== "system");
  const given = textsOf(body.system).filter((text) => typeof body.system !== "string" || strip(text, null));
  const system = [...given, ...turns.slice(0, leading).map(inlineText)].filter(Boolean).join("\n");

  const messages: Message[] = system ? [{ role: "system", content: system }] : [];
  for (const turn of turns.slice(leading)) {
    const { role, content } = turn;
    if (role === "system" && !keepsInlineSystem) attachNote(messages, inlineText(turn));
    else if (typeof content === "string") messages.push({ role, content });
    else if (role === "user") addUserBlocks(messages, expectObjects(content));
    else messages.push(modelMessage(role, expectObjects(content), readsReasoning));
  }

  const { thinking, output_config: output, tool_choice: choice } = body;
  const thinks = isObject(thinking) ? thinking.type !== "disabled" : undefined;
  const effort = isObject(output) ? output.effort : undefined;
  const { type, name } = isObject(choice) ? choice : {};
  return {
    messages,
    tools: objectsIn(body.tools).flatMap(functionTool),
    tool_choice: type === "tool" ? { function: { name } } : type === "none" ? type : undefined,
    chat_template_kwargs: {
      ...(thinks !== undefined && { thinking: thinks, enable_thinking: thinks }),
      ...(Boolean(effort) && { reasoning_effort: effort === "xhigh" ? "max" : effort }),
    },
  };
}

const textPart = (text: unknown): Part => ({ type: "text", text: expectText(text) });

function textsOf(content: unknown): string[] {
  return typeof content === "string" ? [content] : objectsIn(content).map(({ text }) => expectText(text));
}

function inlineText({ content }: JsonObject): string {
  return textsOf(content)
    .map((text) => strip(text, null))
    .filter(Boolean)
    .join("\n");
}

/** For a template that takes no system message in the middle of a chat. */
function attachNote(messages: Message[], text: string): void {
  if (!text) return;
  const note = `<system>${text}</system>`;
  const last = messages.at(-1);
  if (last?.role !== "user" && last?.role !== "tool") messages.push({ role: "user", content: note });
  else if (typeof last.content !== "string") last.content.push(textPart(note));
  else last.content = last.content ? `${last.content}\n\n${note}` : note;
}

function collapsed(parts: Part[]): Message["content"] {
  const [first] = parts;
  if (!first) return "";
  return parts.length === 1 && first.type === "text" ? first.text : parts;
}

function addUserBlocks(messages: Message[], blocks: JsonObject[]): void {
  const parts: Part[] = [];
  const flush = (): void => {
    if (parts.length > 0) messages.push({ role: "user", content: collapsed(parts.splice(0)) });
  };
  for (const { type, text, content, tool_use_id = "" } of blocks) {
    if (type !== "tool_result") {
      parts.push(textPart(text));
      continue;
    }
    flush();
    for (const result of resultsOf(content))
      messages.push({ role: "tool", tool_call_id: tool_use_id, content: result });
  }
  flush();
}

/** Each run of text, and each run of references to tools, is a message of its own. */
function resultsOf(content: unknown): Message["content"][] {
  if (!Array.isArray(content)) return [expectText(content ?? "")];
  const runs: Part[][] = [];
  for (const { type, text, tool_name, name } of objectsIn(content)) {
    if (text === "") continue;
    const part: Part = type === "tool_reference" ? { type, name: tool_name || name } : textPart(text);
    const run = runs.at(-1);
    if (run?.[0]?.type === part.type) run.push(part);
    else runs.push([part]);
  }
  return runs.length > 0 ? runs.map(collapsed) : [""];
}

function modelMessage(role: unknown, blocks: JsonObject[], readsReasoning: boolean): Message {
  const parts: Part[] = [];
  const calls: JsonObject[] = [];
  const thoughts: string[] = [];
  for (const { type, text, thinking, id, name = "", input = {} } of blocks) {
    if (type === "tool_use") calls.push({ id, function: { name, arguments: input } });
    else if (type !== "thinking") parts.push(textPart(text));
    else if (thinking) thoughts.push(expectText(thinking));
  }
  const reasoning = thoughts.join("\n") || undefined;
  if (reasoning && !readsReasoning) parts.unshift(textPart(`<think>${reasoning}\n</think>`));
  return {
    role,
    content: collapsed(parts),
    reasoning_content: readsReasoning ? reasoning : undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
}

/** Anthropic's own tools have no schema, and are left out. */
function functionTool({
  name,
  description,
  input_schema: schema,
  strict = false,
  defer_loading,
}: JsonObject): JsonObject[] {
  if (schema === undefined) return [];
  if (!isObject(schema)) unsupported();
  const parameters = "type" in schema ? schema : { ...schema, type: "object" };
  return [
    {
      function: { name, ...(typeof description === "string" && { description }), parameters, strict },
      defer_loading,
    },
  ];
}

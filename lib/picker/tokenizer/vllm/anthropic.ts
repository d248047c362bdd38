// Anthropic's Messages API to a chat completion. Follows vLLM's entrypoints/anthropic/serving.py.
import { isObject, type JsonObject, objectsIn } from "../../../core/json.ts";
import { str } from "../jinja/print.ts";
import { expectObjects, expectText, unsupported } from "../skip.ts";
import { isBillingHeader } from "./billing.ts";

/** What the engine learns from its template when it starts. */
export interface AnthropicDefaults {
  /** The template refuses a system message after the first, so those join the first. */
  mergesSystem: boolean;
  effortWithoutThinking: string;
}

export function vllmChatFromAnthropic(body: JsonObject, defaults: AnthropicDefaults): JsonObject {
  const turns = expectObjects(body.messages);
  const inline = turns.filter(({ role }) => role === "system");
  const merged = defaults.mergesSystem ? inline.map(({ content }) => systemText(content)) : [];
  const system = typeof body.system === "string" ? body.system : systemText(body.system);

  const messages = systemMessages([system, ...merged].join(""));
  for (const { role, content } of turns) {
    if (role === "system")
      messages.push(...(defaults.mergesSystem ? [] : systemMessages(systemText(content))));
    else if (typeof content === "string") messages.push({ role, content });
    else addBlocks(messages, role, expectObjects(content));
  }

  const thinking = isObject(body.thinking) && body.thinking.type;
  const effort = isObject(body.output_config) ? body.output_config.effort : undefined;
  return {
    messages,
    tools: currentTools(body.tools, inline)?.map(functionTool),
    reasoning_effort:
      thinking === "disabled" || thinking === "between_tools" ? defaults.effortWithoutThinking : effort,
    chat_template_kwargs: body.chat_template_kwargs,
  };
}

function systemText(content: unknown): string {
  const texts =
    typeof content === "string" ? [content] : objectsIn(content).map(({ text }) => expectText(text ?? ""));
  return texts.filter((text) => !isBillingHeader(text)).join("");
}

function systemMessages(content: string): JsonObject[] {
  return content ? [{ role: "system", content }] : [];
}

/** A user's tool results become messages of their own, ahead of the rest of the turn. */
function addBlocks(messages: JsonObject[], role: unknown, blocks: JsonObject[]): void {
  const content: unknown[] = [];
  const calls: JsonObject[] = [];
  let reasoning: string | undefined;
  for (const block of blocks) {
    switch (block.type) {
      case "text":
        if (block.text) content.push(block.text);
        break;
      case "thinking":
        if (typeof block.thinking === "string") reasoning = (reasoning ?? "") + block.thinking;
        break;
      case "tool_use":
        calls.push({ id: block.id, function: { name: block.name ?? "", arguments: block.input } });
        break;
      case "tool_result":
        if (role !== "user") content.push(`Tool result: ${str(block.content || "")}`);
        else
          messages.push({
            role: "tool",
            tool_call_id: block.tool_use_id ?? "",
            content: resultOf(block.content),
          });
        break;
      case "redacted_thinking":
      case "tool_reference":
        break;
      default:
        unsupported();
    }
  }
  if (role !== "user" || content.length > 0) messages.push({ role, content, tool_calls: calls, reasoning });
}

function resultOf(content: unknown): unknown {
  if (typeof content === "string") return content;
  const blocks = objectsIn(content);
  if (blocks.some(({ type }) => type === "image")) unsupported();
  const text = blocks
    .flatMap(({ type, text = "" }) => (type === "text" ? [expectText(text)] : []))
    .join("\n");
  const references = blocks.flatMap(({ type, tool_name, name }) =>
    type === "tool_reference" && (tool_name || name) ? [{ type, name: tool_name || name }] : [],
  );
  return references.length === 0 ? text : [...references, ...(text ? [text] : [])];
}

/** System messages may add and remove tools as a conversation goes on. */
function currentTools(declared: unknown, systemTurns: JsonObject[]): JsonObject[] | undefined {
  const changes = systemTurns
    .flatMap(({ content }) => objectsIn(content))
    .filter(({ type }) => type === "tool_addition" || type === "tool_removal");
  if (changes.length === 0) return declared ? expectObjects(declared) : undefined;

  const tools = new Map(objectsIn(declared).map((tool) => [tool.name, tool]));
  const removed = new Set<unknown>();
  for (const { type, tool: change } of changes) {
    if (!isObject(change)) unsupported();
    const { definition } = change;
    const tool = isObject(definition)
      ? definition
      : { ...(tools.get(change.name) ?? unsupported()), defer_loading: null };
    if (type === "tool_removal") removed.add(tool.name);
    else {
      tools.set(tool.name, tool);
      removed.delete(tool.name);
    }
  }
  return [...tools.values()].filter(({ name }) => !removed.has(name));
}

function functionTool({
  name,
  description,
  input_schema: schema,
  strict,
  defer_loading,
}: JsonObject): JsonObject {
  if (!isObject(schema)) unsupported();
  const parameters = "type" in schema ? schema : { ...schema, type: "object" };
  return { function: { name, description, parameters, strict, defer_loading } };
}

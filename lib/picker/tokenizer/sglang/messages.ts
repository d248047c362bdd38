// A chat's messages as SGLang hands them to a template. Follows its parser/jinja_template_utils.py.
import { isObject, type JsonObject } from "../../../core/json.ts";
import type { TemplateMessage } from "../chat-templates.ts";
import { loads } from "../python-json.ts";
import { expectObjects, expectText, unsupported } from "../skip.ts";

export function sglangMessage(original: JsonObject, takesParts: boolean): TemplateMessage {
  const role = expectText(original.role).toLowerCase();
  const given = original.content ?? "";
  const parts = typeof given === "string" ? [] : expectObjects(given);
  const content = typeof given === "string" ? given : contentOf(role, parts, takesParts);
  if (role === "user") return { role, content };

  const thoughts = parts.filter(isThought).map(({ thinking, text }) => expectText(thinking ?? text));
  const reasoning = original.reasoning ?? (thoughts.length > 0 ? thoughts.join("") : undefined);
  const fields = {
    tool_call_id: original.tool_call_id,
    name: original.name,
    phase: original.phase,
    reasoning_content: original.reasoning_content ?? (role === "assistant" ? reasoning : undefined),
    tool_calls: original.tool_calls && expectObjects(original.tool_calls).map(parsedCall),
  };
  const message: TemplateMessage = { role, content };
  for (const [name, value] of Object.entries(fields))
    if (value !== undefined && value !== null) message[name] = value;
  return message;
}

function isThought({ type }: JsonObject): boolean {
  return type === "thinking" || type === "reasoning";
}

function contentOf(role: string, given: JsonObject[], takesParts: boolean): TemplateMessage["content"] {
  const parts = given
    .filter((part) => !isThought(part))
    .map(({ type, text, name }) =>
      type === "tool_reference" ? { type, name } : { type: "text", text: expectText(text) },
    );
  const texts = parts.flatMap(({ text }) => text ?? []);
  const isPlainResult = role === "tool" && texts.length === parts.length;
  return takesParts && !isPlainResult ? parts : texts.join(" ");
}

function parsedCall({ id = null, index = null, function: called }: JsonObject): JsonObject {
  if (!isObject(called)) unsupported();
  const { name, arguments: given = null } = called;
  return {
    id,
    index,
    type: "function",
    function: { name, arguments: typeof given === "string" ? loads(given) : given },
  };
}

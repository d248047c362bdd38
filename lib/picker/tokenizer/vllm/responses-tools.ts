// The tools of the Responses API, as the functions that vLLM shows a model. The descriptions below are the
// engine's own, since they are part of the prompt.
import { isObject, type JsonObject, objectsIn } from "../../../core/json.ts";
import { dumps } from "../jinja/print.ts";
import { expectText } from "../skip.ts";

export const SEARCH_TOOL = "tool_search";

const CUSTOM_PARAMETERS = {
  type: "object",
  properties: { input: { type: "string", description: "The text payload for this tool." } },
  required: ["input"],
  additionalProperties: false,
};
const SEARCH_DESCRIPTION = "Search for tools that are not loaded yet and load the matching ones.";
const SEARCH_PARAMETERS = {
  type: "object",
  properties: { query: { type: "string", description: "What to search the available tools for." } },
  required: ["query"],
};

export function calledName(namespace: unknown, name: unknown): string {
  return namespace ? `${expectText(namespace)}__${expectText(name)}` : expectText(name);
}

/** The request's tools and those that its items add. Undefined if there are none of any type. */
export function declaredFunctions(tools: unknown, items: JsonObject[]): JsonObject[] | undefined {
  const added = items.flatMap((item) => (item.type === "additional_tools" ? objectsIn(item.tools) : []));
  const all = added.length > 0 ? merged([...objectsIn(tools), ...added]) : objectsIn(tools);
  return all.length > 0 ? functionsOf(all) : undefined;
}

/** A later tool takes the place of an earlier one of its name, and namespaces of one name become one. */
function merged(tools: JsonObject[]): JsonObject[] {
  const byName = Map.groupBy(tools, (tool) =>
    typeof tool.name === "string" ? JSON.stringify([tool.type, tool.name]) : tool,
  );
  return [...byName.values()].map((versions) => {
    const latest = versions.at(-1) as JsonObject;
    if (latest.type !== "namespace") return latest;
    return { ...latest, tools: merged(versions.flatMap((version) => objectsIn(version.tools))) };
  });
}

/** Tools that a server would run, such as web search, are not shown. */
export function functionsOf(tools: unknown, namespace?: unknown): JsonObject[] {
  return objectsIn(tools).flatMap((tool) => {
    const { type, description, parameters, strict, defer_loading } = tool;
    if (type === "namespace") return functionsOf(tool.tools, tool.name);
    if (type === SEARCH_TOOL && tool.execution === "client")
      return {
        name: type,
        description: description || SEARCH_DESCRIPTION,
        parameters: parameters ?? SEARCH_PARAMETERS,
      };
    if (type !== "function" && type !== "custom") return [];
    const name = calledName(namespace, tool.name);
    if (type === "function") return { name, description, parameters, strict, defer_loading };
    return {
      name,
      description: withGrammar(description, tool.format),
      parameters: CUSTOM_PARAMETERS,
      defer_loading,
    };
  });
}

function withGrammar(description: unknown, format: unknown): unknown {
  if (!isObject(format) || format.type !== "grammar") return description;
  const grammar = `The \`input\` argument must match this ${format.syntax} grammar:\n${format.definition}`;
  return description ? `${description}\n\n${grammar}` : grammar;
}

/** The result of a search for tools: one line of JSON each. */
export function describeFunctions(functions: JsonObject[]): string {
  const lines = functions.map(({ name, parameters, description }) => {
    const fields = Object.entries({ name, parameters, type: "function", description });
    return dumps(Object.fromEntries(fields.filter(([, value]) => value !== undefined && value !== null)));
  });
  return lines.join("\n");
}

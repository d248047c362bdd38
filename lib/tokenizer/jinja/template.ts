import { Template } from "@huggingface/jinja";
import type { JsonObject } from "../../json.ts";

export type Render = (variables: JsonObject) => string;

export function compileTemplate(source: string): Render {
  const template = new Template(source);
  return (variables) => template.render(variables);
}

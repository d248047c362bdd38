// The F5EPP's fields as the schema describes them, for `explain` and the manual.
import type { OpenApiSchema } from "../../core/schema/openapi.ts";
import { type Checked, invalid, suggest, valid } from "../../core/schema/problem.ts";
import { expectation } from "../../core/schema/validate.ts";
import { rootSchemas } from "./crd.ts";

export interface Field {
  /** Such as `spec.tokenizer.name`. The fields of a list's items follow the list's own path. */
  path: string;
  /** What may be written there, in words: "an integer from 1 to 2". */
  type: string;
  description: string;
  required: boolean;
  default?: unknown;
  /** What is said when a rule about this field is broken. */
  rules: string[];
  fields: Field[];
}

interface CelRule {
  message: string;
  fieldPath?: string;
}

/** `spec` and `status`, with all that is under them. */
export function rootFields(): Field[] {
  return fieldsOf({ properties: rootSchemas(), required: ["spec"] }, "");
}

/** Finds a field by a path such as `spec.eppConfig.config.plugins[0].name`, in any case. */
export function fieldAt(path: string): Checked<Field> {
  const [root = "", ...steps] = path.replace(/\[[\d*]*\]|^\.|\.$/g, "").split(".");
  return descend(rootFields(), root, steps, []);
}

function descend(fields: Field[], step: string, [next, ...rest]: string[], at: string[]): Checked<Field> {
  const names = fields.map(({ path }) => path.slice(path.lastIndexOf(".") + 1));
  const field = fields[names.findIndex((name) => name.toLowerCase() === step.toLowerCase())];
  if (!field) return invalid([{ path: [...at, step], message: `unknown field; ${suggest(step, names)}` }]);
  return next === undefined ? valid(field) : descend(field.fields, next, rest, [...at, step]);
}

function fieldsOf(parent: OpenApiSchema, prefix: string): Field[] {
  const rulesOf = (schema: OpenApiSchema | undefined, fieldPath?: string): string[] =>
    ((schema?.["x-kubernetes-validations"] ?? []) as CelRule[])
      .filter((rule) => rule.fieldPath === fieldPath)
      .map(({ message }) => message);
  return Object.entries(parent.properties ?? {}).map(([name, schema]) => ({
    path: prefix + name,
    type: schema.type === "object" ? "an object" : expectation(schema),
    description: schema.description ?? "",
    required: (parent.required as string[] | undefined)?.includes(name) ?? false,
    ...(schema.type !== "object" && "default" in schema && { default: schema.default }),
    rules: [...rulesOf(parent, `.${name}`), ...rulesOf(schema), ...rulesOf(schema.items)],
    fields: fieldsOf(schema.items ?? schema, `${prefix}${name}.`),
  }));
}

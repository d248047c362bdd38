import type { z } from "zod";
import { isObject } from "../json.ts";
import { childSchema, type OpenApiSchema, toOpenApi } from "./openapi.ts";
import {
  type Checked,
  formatPath,
  invalid,
  nearest,
  type Path,
  type Problem,
  suggest,
  valid,
} from "./problem.ts";

const MAX_PROBLEMS = 100;
const REQUIRED = "required";

/** Parses `input`, or says of each bad field what is wrong and what is allowed. */
export function validate<S extends z.ZodType>(schema: S, input: unknown): Checked<z.output<S>> {
  const root = toOpenApi(schema);
  const result = schema.safeParse(withoutNulls(input, root), { reportInput: true });
  if (result.success) return valid(result.data);

  const schemaAt = (path: PropertyKey[]): OpenApiSchema => path.reduce(childSchema, root) ?? {};
  const mistyped = new Set<string>();
  const problems = result.error.issues.flatMap((issue): Problem[] => {
    const path = issue.path as Path;
    if (issue.code !== "unrecognized_keys") return [{ path, message: explain(issue, schemaAt(issue.path)) }];
    const known = Object.keys(schemaAt(issue.path).properties ?? {});
    return issue.keys.map((key) => {
      const meant = nearest(key, known);
      if (meant) mistyped.add(formatPath([...path, meant]));
      const advice = meant ? `did you mean "${meant}"?` : suggest(key, known);
      return { path: [...path, key], message: `unknown field; ${advice}` };
    });
  });
  // A mistyped field is one mistake, not also a missing field.
  const distinct = problems.filter(
    ({ path, message }) => !(message.startsWith(REQUIRED) && mistyped.has(formatPath(path))),
  );
  const unshown = distinct.splice(MAX_PROBLEMS).length;
  if (unshown > 0) distinct.push({ path: [], message: `${unshown} more problems; fix these first` });
  return invalid(distinct);
}

/** `field:` with nothing after it means "unset" to the API server, wherever it knows the field. */
function withoutNulls(value: unknown, schema: OpenApiSchema | undefined): unknown {
  if (!schema) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, schema.items));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => {
      const known = childSchema(schema, key);
      return child === null && known ? [] : [[key, withoutNulls(child, known)]];
    }),
  );
}

// Free text is never quoted back: it may be a token pasted into the wrong field.
function explain(issue: z.core.$ZodIssue, schema: OpenApiSchema): string {
  const { input } = issue;
  if (issue.code === "custom" || issue.code === "invalid_format") return issue.message;
  if (input === undefined) return `${REQUIRED}; expected ${expectation(schema)}`;
  switch (issue.code) {
    case "invalid_value":
      return `${describe(input, true)} is not allowed; ${suggest(String(input), issue.values.map(String))}`;
    case "invalid_type":
      return `expected ${expectation(schema)}, got ${describe(input)}${quotingHint(input, schema)}`;
    case "too_big":
    case "too_small":
      return `expected ${expectation(schema)}, got ${size(input)}`;
    default:
      return issue.message;
  }
}

export function expectation(schema: OpenApiSchema): string {
  if (schema.enum) return `one of ${schema.enum.join(", ")}`;
  switch (schema.type) {
    case "integer":
    case "number":
      return `${schema.type === "integer" ? "an integer" : "a number"}${range(schema.minimum, schema.maximum)}`;
    case "string":
      return `a string${range(schema.minLength, schema.maxLength, " characters")}`;
    case "array":
      return `a list${range(schema.minItems, schema.maxItems, " items")}`;
    case "boolean":
      return "true or false";
    default:
      return schema.properties ? `an object with ${Object.keys(schema.properties).join(", ")}` : "an object";
  }
}

function range(min: number | undefined, max: number | undefined, unit = ""): string {
  if (min !== undefined && max !== undefined) return ` ${unit ? "of" : "from"} ${min} to ${max}${unit}`;
  if (max !== undefined) return ` of at most ${max}${unit}`;
  return min === undefined ? "" : ` of at least ${min}${unit}`;
}

function describe(value: unknown, quote = false): string {
  if (typeof value === "string") return quote && value.length <= 32 ? JSON.stringify(value) : "a string";
  if (Array.isArray(value)) return "a list";
  return isObject(value) ? "an object" : String(value);
}

function size(value: unknown): string {
  if (typeof value === "string") return `${value.length} characters`;
  return Array.isArray(value) ? `${value.length} items` : String(value);
}

function quotingHint(value: unknown, { type }: OpenApiSchema): string {
  if (type === "string") return typeof value === "object" ? "" : "; put it in quotes";
  const looksUnquotable = typeof value === "string" && /^(true|false|[0-9.]+)$/.test(value);
  return looksUnquotable && type !== "object" && type !== "array" ? "; remove the quotes" : "";
}

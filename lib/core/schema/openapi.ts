import { z } from "zod";

export interface OpenApiSchema {
  type?: string;
  description?: string;
  properties?: Record<string, OpenApiSchema>;
  additionalProperties?: OpenApiSchema;
  items?: OpenApiSchema;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  [keyword: string]: unknown;
}

const converted = new WeakMap<z.ZodType, OpenApiSchema>();

/** A zod schema in the "structural" dialect of OpenAPI that a CRD must use. */
export function toOpenApi(schema: z.ZodType): OpenApiSchema {
  return converted.getOrInsertComputed(schema, () =>
    structural(z.toJSONSchema(schema, { target: "openapi-3.0", io: "input" }) as OpenApiSchema),
  );
}

function structural(source: OpenApiSchema): OpenApiSchema {
  const { properties, additionalProperties: others, items, propertyNames: _, ...schema } = source;
  if (items) schema.items = structural(items);
  if (properties && Object.keys(properties).length > 0) {
    schema.properties = Object.fromEntries(
      Object.entries(properties).map(([name, property]) => [name, structural(property)]),
    );
  }
  // `false` is dropped: unknown fields are refused by the request's field validation instead.
  if (others && Object.keys(others).length > 0) schema.additionalProperties = structural(others);
  else if (others) schema["x-kubernetes-preserve-unknown-fields"] = true;
  // zod spells out the range of a safe integer, which is no limit of ours.
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  return schema;
}

export function childSchema(schema: OpenApiSchema | undefined, step: PropertyKey): OpenApiSchema | undefined {
  if (typeof step !== "string") return schema?.items;
  const properties = schema?.properties ?? {};
  return Object.hasOwn(properties, step) ? properties[step] : schema?.additionalProperties;
}

import { isObject } from "../../core/json.ts";
import type { FieldSet, KubeObject } from "./objects.ts";

/**
 * Whether `manager` still owns every field of what it applied. Whoever edits or removes a field takes
 * it from its manager, so this finds drift without comparing values, which the server defaults and
 * normalises and webhooks rewrite.
 */
export function stillOwns(manager: string, live: KubeObject, applied: KubeObject): boolean {
  const owned = live.metadata.managedFields?.find(
    (entry) => entry.manager === manager && entry.operation === "Apply",
  );
  // The server tracks no owner for the fields that identify an object.
  const { apiVersion: _version, kind: _kind, metadata, ...content } = applied;
  const { name: _name, namespace: _namespace, ...tracked } = metadata;
  return owned?.fieldsV1 !== undefined && covers(owned.fieldsV1, { ...content, metadata: tracked });
}

function covers(fields: FieldSet | undefined, value: unknown): boolean {
  if (value === undefined) return true;
  if (!fields) return Array.isArray(value) && value.length === 0;
  // A node without children is owned whole: a scalar, or a list or map that is replaced as one.
  if (Object.keys(fields).length === 0) return true;
  if (Array.isArray(value)) return value.every((item) => covers(entryFor(fields, item), item));
  return (
    isObject(value) && Object.entries(value).every(([name, child]) => covers(fields[`f:${name}`], child))
  );
}

function entryFor(fields: FieldSet, item: unknown): FieldSet | undefined {
  if (!isObject(item)) return fields[`v:${JSON.stringify(item)}`];
  const key = Object.keys(fields).find(
    (entry) =>
      entry.startsWith("k:") &&
      // A key may include a field that the server defaulted, such as a port's protocol.
      Object.entries(JSON.parse(entry.slice(2))).every(([name, part]) => (item[name] ?? part) === part),
  );
  return key === undefined ? undefined : fields[key];
}

import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { displayName, type KubeObject } from "../../cluster/kube/objects.ts";
import { toYaml } from "../../cluster/manifest/yaml.ts";

export type ObjectFormat = "yaml" | "json" | "name";

export function formatObject(object: KubeObject, format: ObjectFormat): string {
  return format === "name" ? displayName(object) : serialize(withoutManagedFields(object), format);
}

export function formatList(objects: readonly KubeObject[], format: ObjectFormat): string {
  if (format === "name") return objects.map(displayName).join("\n");
  return serialize({ apiVersion: "v1", kind: "List", items: objects.map(withoutManagedFields) }, format);
}

/** As `formatList`, but YAML comes as a stream of documents, the way manifests are kept. */
export function formatManifests(objects: readonly KubeObject[], format: ObjectFormat): string {
  return format === "yaml"
    ? objects.map((object) => formatObject(object, format)).join("\n---\n")
    : formatList(objects, format);
}

/** A unified diff. An object that does not exist on one side is undefined there. */
export function formatDiff(name: string, before: object | undefined, after: object | undefined): string {
  const [live, planned] = [before, after].map((object) =>
    object ? toYaml(object, { sortMapEntries: true }) : "",
  ) as [string, string];
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(
    `live/${name}`,
    `planned/${name}`,
    live,
    planned,
    undefined,
    undefined,
    options,
  ).trimEnd();
}

export function withoutManagedFields(object: KubeObject): KubeObject {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}

export function serialize(value: object, format: "yaml" | "json"): string {
  return format === "json" ? JSON.stringify(value, null, 2) : toYaml(value).trimEnd();
}

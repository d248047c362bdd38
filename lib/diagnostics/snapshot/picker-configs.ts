import type { KubeObject } from "../../cluster/kube/objects.ts";
import type { Located } from "../../cluster/manifest/yaml.ts";
import { isObject } from "../../core/json.ts";
import { nearest } from "../../core/schema/problem.ts";
import { POOL_CONFIG_API_VERSION } from "../../picker/config/pool-config.ts";

const KIND = "EndpointPickerConfig";

/** A pool.yaml that was given as a file of its own. It has no name, so it takes the file's. */
export interface BarePickerConfig extends KubeObject {
  content: unknown;
}

export function isBarePickerConfig(object: KubeObject): object is BarePickerConfig {
  return object.kind === KIND;
}

/** The kind is optional in a pool.yaml, so a document with no kind counts if it has profiles or typed plugins. */
export function barePickerConfigIn({ value, locate }: Located): BarePickerConfig | undefined {
  if (!isObject(value)) return undefined;
  const { kind, plugins, schedulingProfiles } = value;
  const hasTypedPlugins =
    Array.isArray(plugins) && plugins.some((plugin) => /-(scorer|filter|picker)$/.test(plugin?.type));
  const isConfig = typeof kind === "string" ? nearest(kind, [KIND]) : schedulingProfiles || hasTypedPlugins;
  if (!isConfig) return undefined;
  const name = locate([]).replace(/^.*[/\\]|:\d+:\d+$/g, "");
  return { apiVersion: POOL_CONFIG_API_VERSION, kind: KIND, metadata: { name }, content: value };
}

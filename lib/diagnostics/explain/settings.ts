import { spec as specSchema } from "../../cluster/api/f5epp.ts";
import { parseYaml } from "../../cluster/manifest/yaml.ts";
import { isObject } from "../../core/json.ts";
import { childSchema, type OpenApiSchema, toOpenApi } from "../../core/schema/openapi.ts";
import { PROCESS_CONFIG_FILE } from "../../picker/config/process-config.ts";
import { objectOf } from "../snapshot/inventory.ts";
import { redactObject } from "../snapshot/redact.ts";
import type { PickerSnapshot } from "../snapshot/snapshot.ts";
import { tryParse } from "../try-parse.ts";

/**
 * `spec` is a field of the F5EPP, `override` is its `eppConfig.config`, and `supplied` is its `configMapRef`.
 * `running` is what a picker with no F5EPP reports.
 */
export type ValueOrigin = "default" | "generated" | "spec" | "override" | "supplied" | "running";

export interface ResolvedSetting {
  name: string;
  value: unknown;
  origin: ValueOrigin;
  /** What an override replaced. */
  generated?: unknown;
}

/** These are shown elsewhere, or can have only one value. */
const LEFT_OUT =
  /^(poolRef|eppConfig|version|apiVersion|kind|server\.(secureServing|metricsEndpointAuth))(\.|$)/;

/** The spec with its defaults, under whatever the mounted epp.yaml says otherwise. */
export function settingsOf({ spec, config }: PickerSnapshot): ResolvedSetting[] {
  const settings = new Map<string, ResolvedSetting>();
  // A pod template can hold credentials in its environment.
  const podTemplate =
    spec.podTemplate &&
    `patches ${leavesOf(spec.podTemplate, 2)
      .map(([name]) => name)
      .join(", ")}`;
  for (const [name, value] of leavesOf({ ...spec, podTemplate })) {
    // The API server stores defaults in the object, so only the value can tell one.
    const schema = name.split(".").reduce<OpenApiSchema | undefined>(childSchema, toOpenApi(specSchema));
    settings.set(name, { name, value, origin: schema?.default === value ? "default" : "spec" });
  }
  const origin = spec.eppConfig?.configMapRef ? "supplied" : "generated";
  for (const [name, value] of leavesOf(parseConfigFile(objectOf(config)?.data?.[PROCESS_CONFIG_FILE]))) {
    if (origin === "supplied" || !settings.has(name)) settings.set(name, { name, value, origin });
  }
  return [...settings.values()].filter(({ name, value }) => !LEFT_OUT.test(name) && value !== "");
}

/** Each scalar and list in a value by its dotted path, without credentials. */
export function leavesOf(value: unknown, depth = 8): [name: string, value: unknown][] {
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, child]): [string, unknown][] => {
    if (child === undefined) return [];
    if (!isObject(child) || depth === 1) return Object.entries(redactObject({ [key]: child }));
    return leavesOf(child, depth - 1).map(([name, leaf]) => [`${key}.${name}`, leaf]);
  });
}

/** Undefined for a file that is absent or broken, which doctor reports. */
export function parseConfigFile(text: string | undefined): unknown {
  return tryParse(() => parseYaml(text ?? "", "")[0]?.value);
}

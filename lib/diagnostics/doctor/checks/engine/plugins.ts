import { parse } from "yaml";
import { isObject, type JsonObject } from "../../../../core/json.ts";
import { POOL_CONFIG_FILE, pluginName } from "../../../../picker/config/pool-config.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { tryParse } from "../../../try-parse.ts";
import { byHand, patch, type Shell } from "../../shell.ts";

/** The parameters that the user gave a generated plugin, or undefined if the picker runs without it. */
export function parametersOf(plugin: string, { spec, config }: PickerSnapshot): JsonObject | undefined {
  const isSupplied = Boolean(spec.eppConfig?.configMapRef);
  const plugins = isSupplied
    ? pluginsIn(objectOf(config)?.data?.[POOL_CONFIG_FILE])
    : spec.eppConfig?.config?.plugins;
  const entry = plugins?.find((each) => pluginName(each) === plugin || each.type === plugin);
  if (!entry) return isSupplied ? undefined : {};
  const parameters = isObject(entry.parameters) ? entry.parameters : {};
  return parameters.$patch === "delete" ? undefined : parameters;
}

export function eventPlugin({ spec }: PickerSnapshot): string {
  return spec.engine === "dynamo" ? "dynamo-wire" : "zmq-wire";
}

/** A file that does not parse is for the configuration checks to report. */
function pluginsIn(text = ""): { name?: string; type?: string; parameters?: unknown }[] {
  return tryParse(() => parse(text, { logLevel: "error" }).plugins.filter(isObject)) ?? [];
}

/** Sets parameters of a generated plugin, or with `type` of one that is added. A merge patch replaces the list, so it repeats the other entries. */
export function setParameters(
  { epp, spec }: PickerSnapshot,
  name: string,
  parameters: JsonObject,
  type?: string,
): Shell {
  const supplied = spec.eppConfig?.configMapRef?.name;
  if (supplied)
    return byHand(
      `in ConfigMap ${supplied}, give ${name} ${JSON.stringify(parameters)}, then restart the picker`,
    );
  const entries = spec.eppConfig?.config?.plugins ?? [];
  const current = entries.find((entry) => pluginName(entry) === name);
  const changed = { name, type, ...current, parameters: { ...current?.parameters, ...parameters } };
  const plugins = [...entries.filter((entry) => entry !== current), changed];
  return patch(epp, { spec: { eppConfig: { config: { plugins } } } });
}

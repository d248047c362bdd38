import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import { toYaml } from "../../cluster/manifest/yaml.ts";
import { type Checked, invalid, under, valid } from "../../core/schema/problem.ts";
import { generatePoolConfig, generateProcessConfig, poolShapeOf } from "../../picker/config/generate.ts";
import { loadRouting } from "../../picker/config/load.ts";
import { mergeConfig, pathInOverride } from "../../picker/config/merge.ts";
import { POOL_CONFIG_FILE } from "../../picker/config/pool-config.ts";
import { PROCESS_CONFIG_FILE } from "../../picker/config/process-config.ts";

const OVERRIDE = ["spec", "eppConfig", "config"];

/** The data of the picker's ConfigMap. An override that `serve` would refuse is refused here first. */
export function renderConfigFiles(spec: F5EPPSpec): Checked<Record<string, string>> {
  const routing = effectivePoolConfig(spec);
  if (!routing.ok) return invalid(under(OVERRIDE, routing.problems));
  return valid({
    [POOL_CONFIG_FILE]: toYaml(routing.value),
    [PROCESS_CONFIG_FILE]: toYaml(generateProcessConfig(spec)),
  });
}

function effectivePoolConfig(spec: F5EPPSpec): Checked<object> {
  const { engine, eppConfig } = spec;
  const generated = generatePoolConfig(poolShapeOf(spec));
  const override = eppConfig?.config;
  if (!override) return valid(generated);
  const merged = mergeConfig(generated, override);
  if (!merged.ok) return merged;
  const loaded = loadRouting(merged.value, { engine });
  if (loaded.ok) return merged;
  return invalid(
    loaded.problems.map(({ path, message }) => ({
      path: pathInOverride(path, merged.value, override),
      message,
    })),
  );
}

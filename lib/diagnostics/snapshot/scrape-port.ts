import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import type { InferencePool } from "../../cluster/api/kinds.ts";
import type { ConfigMap } from "../../cluster/kube/objects.ts";
import { parseYaml } from "../../cluster/manifest/yaml.ts";
import { PROCESS_CONFIG_FILE, processConfig } from "../../picker/config/process-config.ts";
import { ENGINES } from "../../picker/engines/engines.ts";
import { tryParse } from "../try-parse.ts";

/** The port on which the picker reads a pod's metrics. A `supplied` epp.yaml takes the spec's place. */
export function scrapePortOf(
  { server, engine }: Pick<F5EPPSpec, "server" | "engine">,
  supplied?: ConfigMap,
  pool?: InferencePool,
): number {
  const [first, second] = pool?.spec.targetPorts ?? [];
  // Several ports are several ranks, and each is scraped on its own.
  if (first && second) return first.number;
  const bySpec = server.modelServerMetricsPort ?? ENGINES[engine].metricsPort;
  const text = supplied?.data?.[PROCESS_CONFIG_FILE];
  if (text === undefined) return bySpec;
  const own = tryParse(() => processConfig.parse(parseYaml(text, PROCESS_CONFIG_FILE)[0]?.value ?? {}));
  if (!own) return bySpec;
  return own.server.modelServerMetricsPort ?? first?.number ?? bySpec;
}

import type { F5EPPSpec } from "../api/f5epp.ts";
import type { Problem } from "../schema/problem.ts";

/** Valid settings that this version's picker does not act on. They are reported, so that none fails silently. */
export function inertSettings({
  mode,
  natsURL,
  tokenizer,
  replicas,
  eppConfig,
  fluentBit,
}: F5EPPSpec): Problem[] {
  const config = eppConfig?.config;
  const settings: [isSet: unknown, path: string, consequence: string][] = [
    [mode === "disaggregated", "mode", "every pod is treated as serving whole requests"],
    [natsURL, "natsURL", "no cache events are read, and no Dynamo worker is named in requests"],
    [
      Object.values(tokenizer).some(Boolean),
      "tokenizer",
      "prefixes are compared as text, and no tokenizer is loaded",
    ],
    [
      config?.flowControl ?? config?.featureGates?.includes("flowControl"),
      "eppConfig.config",
      "flowControl queues nothing",
    ],
    [replicas > 1, "replicas", "both pods pick, each with its own view, and neither stands by"],
    [fluentBit?.enabled, "fluentBit", "no sidecar is added"],
  ];
  return settings
    .filter(([isSet]) => isSet)
    .map(([, path, consequence]) => ({
      path: ["spec", ...path.split(".")],
      message: `in this version ${consequence}`,
    }));
}

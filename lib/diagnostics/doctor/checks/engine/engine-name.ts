import { ENGINE_NAMES, type EngineName } from "../../../../cluster/api/choices.ts";
import { ENGINES } from "../../../../picker/engines/engines.ts";
import { readLoad } from "../../../../picker/engines/load.ts";
import {
  ENGINE_LABEL,
  ENGINE_LABELS,
} from "../../../../picker/scheduler/plugins/sources/core-metrics-extractor.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import type { ServerEngine } from "../../../workload/model-server.ts";
import { type Check, PASS, specPath, type Verdict } from "../../check.ts";
import { byHand, patch, patchFromVariables, type Shell } from "../../shell.ts";
import { setInTemplate } from "./fixes.ts";
import { parametersOf } from "./plugins.ts";
import { eachServer, hasFigures, isScraped, type Server, serversOf, unrecognised } from "./servers.ts";

const EXTRACTOR = "core-metrics-extractor";

export const engineName: Check = {
  code: "EPP401",
  severity: "error",
  claim: "The model servers run the F5EPP's engine",
  explanation: `spec.engine decides which metrics the picker reads, on which port, and how it listens for cache events. With the wrong one it sees no load and routes blindly. The engine is told from each server's command, then from its metrics, then from its image. In a pool of several engines, the label ${ENGINE_LABELS.join(" or ")} names a pod's own. TensorRT-LLM is not built in, so its series must be given in ${EXTRACTOR}'s engineConfigs.`,
  run: (snapshot) =>
    eachServer(snapshot, (server) => {
      const actual = engineOf(server, snapshot);
      if (!actual) return unrecognised(server);
      if (actual.engine === "trtllm") return hasOwnSeries(server, actual.from, snapshot);
      const labelled = ENGINE_LABELS.map((key) => server.labels[key]).find(Boolean);
      if (actual.engine === snapshot.spec.engine || actual.engine === labelled) return PASS;
      return {
        severity: actual.inferred ? "warning" : "error",
        inferred: actual.inferred,
        path: specPath("engine"),
        message: `The model servers run ${actual.engine}, not ${snapshot.spec.engine}, so the picker misreads their load and their caches`,
        evidence: [`${server.name}: ${actual.from}`],
        fix: fix(server, actual.engine, snapshot),
      };
    }),
};

function hasOwnSeries(server: Server, from: string, snapshot: PickerSnapshot): Verdict {
  if (isScraped(server, snapshot) || parametersOf(EXTRACTOR, snapshot)?.engineConfigs) return PASS;
  return {
    path: specPath("eppConfig"),
    message: "The model servers run TensorRT-LLM, whose metrics are not built in, so the picker sees no load",
    evidence: [`${server.name}: ${from}`],
    fix: [
      byHand(
        `name its series in ${EXTRACTOR}'s engineConfigs, and give metrics-data-source the path /prometheus/metrics`,
      ),
    ],
  };
}

function engineOf(
  server: Server,
  snapshot: PickerSnapshot,
): { engine: ServerEngine; from: string; inferred?: boolean } | undefined {
  const { settings, page } = server;
  if (settings && !settings.isGuess) return settings;
  if (isScraped(server, snapshot)) return { engine: snapshot.spec.engine, from: "its metrics" };
  // Dynamo passes on the others' series, so it is the last to be considered.
  const exported = [...ENGINE_NAMES.filter((name) => name !== "dynamo"), "dynamo" as const].find(
    (name) => page && hasFigures(readLoad(page, ENGINES[name].series)),
  );
  if (exported) return { engine: exported, from: `its metrics page has ${exported}'s series` };
  return settings && { ...settings, inferred: true };
}

function fix(server: Server, engine: EngineName, snapshot: PickerSnapshot): Shell[] {
  const { name, settings } = server;
  const label = `the label ${ENGINE_LABEL}=${engine}`;
  if (serversOf(snapshot).some((other) => other.settings?.engine === snapshot.spec.engine))
    return [
      byHand(`Give the pods of ${name} a pool of their own, or ${label}:`),
      ...setInTemplate(server, ["metadata", "labels", ENGINE_LABEL], engine, `give its pods ${label}`),
    ];
  if (engine !== "dynamo") return [patch(snapshot.epp, { spec: { engine, natsURL: null } })];
  const natsURL = settings?.natsURL.value;
  return natsURL && !natsURL.includes("@")
    ? [patch(snapshot.epp, { spec: { engine, natsURL } })]
    : [
        byHand("Set NATS_URL to the workers' NATS_SERVER."),
        patchFromVariables(snapshot.epp, { spec: { engine, natsURL: "$NATS_URL" } }),
      ];
}

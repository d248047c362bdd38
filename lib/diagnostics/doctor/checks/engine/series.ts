import { isObject } from "../../../../core/json.ts";
import { findSamples, parseSeries } from "../../../../picker/engines/metrics-page.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, PASS, SKIP, unknown, type Verdict } from "../../check.ts";
import { byHand, kubectl, sh } from "../../shell.ts";
import { parametersOf, setParameters } from "./plugins.ts";
import { eachServer, hasFigures, loadOf, type Server } from "./servers.ts";

const EXTRACTOR = "core-metrics-extractor";
const FIGURES = [
  { key: "waiting", spec: "queuedRequestsSpec", words: "queue length" },
  { key: "kvUsage", spec: "kvUsageSpec", words: "KV-cache use" },
] as const;

const OLD_KV_SERIES = "vllm:gpu_cache_usage_perc";
const NEW_KV_SERIES = "vllm:kv_cache_usage_perc";

export const series: Check = {
  code: "EPP411",
  severity: "warning",
  claim: "The model servers' metrics have the series that the picker reads",
  explanation: `One pod of each workload is scraped through the API server, and its page is searched for the queue length and the KV-cache use, under the names that ${EXTRACTOR} is given or else the engine's own. F5's picker is reported not to read vLLM's older ${OLD_KV_SERIES}, and to want a Dynamo worker's series labelled as the backend's generate endpoint.`,
  causedBy: ["EPP401", "EPP402", "EPP404", "EPP405"],
  run: (snapshot) => eachServer(snapshot, (server) => judge(server, snapshot)),
};

function judge(server: Server, snapshot: PickerSnapshot): Verdict {
  const { page, pods, endpoints, name } = server;
  if (!page) {
    const unread = pods.find(({ metrics }) => metrics?.state === "unreadable")?.metrics;
    if (endpoints.some((each) => FIGURES.every(({ key }) => each[key] !== undefined))) return PASS;
    return unread ? unknown(unread) : SKIP;
  }
  const { engineConfigs } = parametersOf(EXTRACTOR, snapshot) ?? {};
  const given = [engineConfigs].flat().filter(isObject);
  const has = (text: string): boolean => {
    const wanted = parseSeries(text);
    return !wanted || findSamples(page, wanted).length > 0;
  };
  const load = loadOf(server, snapshot);
  const missing = FIGURES.flatMap(({ key, spec, words }) => {
    const names = given.map((config) => config[spec]).filter((text) => typeof text === "string");
    if (names.length > 0) return names.some(has) ? [] : [`${words} (${names.join(", ")})`];
    return load?.[key] === undefined ? [words] : [];
  });
  if (missing.length === 0)
    return snapshot.vendor === "f5" && given.length === 0 ? forF5(server, has, snapshot) : PASS;
  return {
    severity: hasFigures(load) || given.length > 0 ? "warning" : "error",
    message: "The model server's metrics lack series that the picker reads, so it scores pods without them",
    evidence: [`port ${snapshot.scrapePort} of ${name} has no ${missing.join(" and no ")}`],
    fix: [
      byHand(
        `name the server's own series in engineConfigs of the ${EXTRACTOR} plugin, under spec.eppConfig.config; these are the ones that it has:`,
      ),
      ...pods
        .slice(0, 1)
        .map(
          ({ pod: { metadata } }) =>
            sh`${kubectl()} get --raw ${`/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}:${snapshot.scrapePort}/proxy/metrics`}`,
        ),
    ],
  };
}

function forF5(
  { name }: Server,
  has: (series: string) => boolean,
  snapshot: PickerSnapshot,
): Fault | typeof PASS {
  const { engine } = snapshot.spec;
  const use = (config: object): Fault["fix"] => [
    setParameters(snapshot, EXTRACTOR, { engineConfigs: [{ name: engine, ...config }] }),
  ];
  const queue = "vllm:num_requests_waiting";
  const plain = { queuedRequestsSpec: queue, runningRequestsSpec: "vllm:num_requests_running" };
  if (engine === "vllm" && !has(NEW_KV_SERIES)) {
    return {
      inferred: true,
      message:
        "The model server has only vLLM's older KV-cache series, so the picker scores pods without their cache use",
      evidence: [`${name} exports ${OLD_KV_SERIES}, and not ${NEW_KV_SERIES}`],
      fix: use({ ...plain, kvUsageSpec: OLD_KV_SERIES }),
    };
  }
  const labels = '{dynamo_component="backend",dynamo_endpoint="generate"}';
  if (
    engine !== "dynamo" ||
    !has(queue) ||
    has(queue + labels) ||
    has(`${queue}{dynamo_component="prefill"}`)
  )
    return PASS;
  return {
    inferred: true,
    message: "The workers' series lack the labels that the picker selects, so it sees no load",
    consequence: "An idle pool can count as saturated, and requests of negative priority are then refused.",
    evidence: [`${name} exports ${queue} without ${labels}`],
    fix: use({ ...plain, kvUsageSpec: NEW_KV_SERIES }),
  };
}

// A model server's settings to the choices that `create` would otherwise need as flags.

import { labelSelector } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { DEFAULT_EVENT_PORTS } from "../../picker/cache/events.ts";
import { ENGINES } from "../../picker/engines/engines.ts";
import type { ModelServer } from "../workload/model-server.ts";
import { repositoryOf } from "../workload/repository.ts";
import { type EngineSetting, mapSetting } from "../workload/setting.ts";
import { nameOfWorkload } from "../workload/workload.ts";
import type { PickerChoices, PoolChoices } from "./manifests.ts";
import { type Member, membership, type Source } from "./members.ts";
import { inferRendering } from "./rendering.ts";

export type Choices = PickerChoices & PoolChoices;

interface Inferred {
  choices: Choices;
  /** Each choice by the name of its flag, with its value and where that came from. */
  sources: [flag: string, value: string, from: string][];
  warnings: string[];
}

/** Whatever is `given` wins. */
export function infer(source: Source, others: readonly Member[], given: Partial<Choices>): Inferred {
  const { selector, mode, entry } = membership(source, others, given.selector);
  const { server } = entry;
  const name = nameOfWorkload(entry);
  const sources: Inferred["sources"] = [];

  function choose<K extends keyof Choices>(
    key: K,
    setting: EngineSetting<Choices[K]> | undefined,
  ): Choices[K] | undefined {
    const flag = key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
    const { value, from = "" } =
      given[key] === undefined ? (setting ?? {}) : { value: given[key], from: "given" };
    if (from) sources.push([`--${flag}`, shown(key, value), from]);
    return value as Choices[K] | undefined;
  }

  if (server?.engine === "trtllm" && !given.engine)
    throw new Invalid(
      `${name} runs TensorRT-LLM, whose metrics are not built in; pass --engine vllm, then name its series in core-metrics-extractor's engineConfigs`,
    );
  const engine = choose(
    "engine",
    server && { value: server.engine, from: `${server.from} in container ${server.container}` },
  );
  if (!engine) {
    const images = entry.pod.containers.map(({ image }) => image).join(", ");
    throw new Invalid(
      `found no vLLM, SGLang or Dynamo in ${name}, which runs ${images}; say which it is with --engine`,
    );
  }
  if (server?.program === "dynamo.frontend")
    throw new Invalid(`${name} is a Dynamo frontend, and a pool holds workers; name the workers' Deployment`);

  if (server?.engine === "dynamo" && !server.front && given.targetPort === undefined)
    throw new Invalid(
      `${name} takes no requests, since a Dynamo worker speaks no HTTP; add a sidecar that runs "python3 -m dynamo.frontend --router-mode direct", or give --target-port`,
    );

  const port = portOf(entry);
  const targetPort = choose("targetPort", port);
  if (targetPort === undefined)
    throw new Invalid(`cannot tell which port of ${name} takes requests: ${port.from}; give --target-port`);
  const metricsPort = choose("modelServerMetricsPort", metricsPortOf(server, engine, targetPort));
  const usualPort = Object.entries(ENGINES).find(([each]) => each === engine)?.[1].metricsPort;

  const rendering = inferRendering(server, given.rendering);
  const choices = {
    pool: given.pool ?? source[0].object.metadata.name,
    engine,
    targetPort,
    modelServerMetricsPort: metricsPort === usualPort ? given.modelServerMetricsPort : metricsPort,
    selector: choose("selector", selector) ?? {},
    mode: choose("mode", mode),
    blockSize: choose("blockSize", server?.blockSize),
    tokenizer: choose("tokenizer", server && tokenizerOf(server)),
    hfTokenSecret: choose("hfTokenSecret", server && tokenSecretOf(server)),
    natsUrl: engine === "dynamo" ? choose("natsUrl", server && natsOf(server)) : given.natsUrl,
    replicas: given.replicas,
    rendering: rendering.settings,
    eventsPort: engine === "dynamo" || !server ? undefined : unusualEventsPort(server),
    // Only the default says that a sidecar speaks TLS, and older ones do not.
    scrapesOverTls: engine !== "dynamo" && !server?.front && server?.tls.value,
  };
  return {
    choices,
    sources: [...sources, ...rendering.sources],
    warnings: server ? [...warningsFor(server), ...rendering.warnings] : [],
  };
}

function shown(key: keyof Choices, value: unknown): string {
  if (value === undefined || value === "") return "-";
  if (typeof value !== "object") return String(value).replace(/\/\/[^/]*@/, "//…@");
  const record = value as Record<string, string>;
  return key === "selector" ? labelSelector(record) : Object.values(record).filter(Boolean).join(":");
}

/** Where the flags do not tell, the container's own declarations may. A Dynamo worker's are for its system port. */
function portOf({ server, pod }: Member): EngineSetting<number> {
  if (server?.port.value !== undefined || server?.engine === "dynamo") return server.port;
  const [only, ...more] = pod.containers.filter(({ name }) => name === (server?.container ?? name));
  const ports = only?.ports ?? [];
  const probed = only?.readinessProbe?.httpGet?.port;
  const number =
    typeof probed === "number" ? probed : ports.find(({ name }) => name && name === probed)?.containerPort;
  if (more.length === 0 && number) return { value: number, from: "the readiness probe" };
  if (more.length === 0 && ports.length === 1)
    return { value: ports[0]?.containerPort, from: "the only containerPort" };
  return server?.port ?? { from: "it has no single port or readiness probe" };
}

function metricsPortOf(
  server: ModelServer | undefined,
  engine: string,
  targetPort: number,
): EngineSetting<number> | undefined {
  if (engine === "dynamo") return server?.metricsPort;
  // llm-d's sidecar passes /metrics on, so the target port also suits prefill pods, which have no sidecar.
  return { value: targetPort, from: "the target port" };
}

function unusualEventsPort({ events: { value: events } }: ModelServer): number | undefined {
  if (events?.state !== "listening") return undefined;
  return DEFAULT_EVENT_PORTS.some((port) => port === events.port) ? undefined : events.port;
}

function tokenizerOf({ tokenizer }: ModelServer): EngineSetting<string> {
  const value = repositoryOf(tokenizer.value);
  if (value || tokenizer.value === undefined) return { value, from: tokenizer.from };
  return { from: `${tokenizer.from} is ${tokenizer.value}, which is no Hugging Face repository` };
}

function tokenSecretOf({ tokenSecret }: ModelServer): EngineSetting<PickerChoices["hfTokenSecret"]> {
  const setting = mapSetting(tokenSecret, ({ name, key = "HF_TOKEN" }) => ({ name, key }));
  return tokenSecret.value && !tokenSecret.value.key
    ? { ...setting, from: "envFrom; the key is a guess" }
    : setting;
}

function natsOf({ natsURL }: ModelServer): EngineSetting<string> {
  return natsURL.value?.includes("@")
    ? { from: "NATS_SERVER holds a credential, which is not copied" }
    : natsURL;
}

/** What the picker will lack, though nothing that is created is wrong. */
function warningsFor({ engine, events, eventPlane, tokenizer }: ModelServer): string[] {
  const isPath = tokenizer.value !== undefined && !repositoryOf(tokenizer.value);
  return [
    events.value &&
      events.value.state !== "listening" &&
      `no cache events will reach the picker (${events.from})`,
    engine === "dynamo" &&
      eventPlane.value === "zmq" &&
      `the workers do not publish to NATS (${eventPlane.from})`,
    isPath && "the picker cannot read the model's files, so give --tokenizer REPOSITORY",
  ].filter((warning) => typeof warning === "string");
}

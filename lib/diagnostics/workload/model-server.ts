import type { EngineName } from "../../cluster/api/choices.ts";
import type { Container, Pod } from "../../cluster/kube/objects.ts";
import { type EngineSettings, readEngine } from "./engine-flags.ts";
import type { ConfigMaps } from "./environment.ts";
import { mountedFile } from "./mounted-file.ts";
import { type Launch, launchesOf, type Program } from "./programs.ts";
import { type EngineRendering, readRendering } from "./rendering-flags.ts";
import { asInteger, type EngineSetting } from "./setting.ts";

/** TensorRT-LLM is recognised, though the picker has none of its metrics built in. */
export type ServerEngine = EngineName | "trtllm";

/** What a pod's spec says about the model server in it. Its `port` is the front's, where there is one. */
export interface ModelServer
  extends EngineSettings,
    Pick<Launch, "program" | "line" | "from" | "isGuess" | "takesArgs"> {
  engine: ServerEngine;
  container: string;
  image: string;
  front?: Front;
  rendering: EngineRendering;
  tokenSecret: EngineSetting<{ name: string; key?: string }>;
  /** Dynamo's own. They are unknown for the other engines. */
  eventPlane: EngineSetting<string>;
  natsURL: EngineSetting<string>;
  discovery: EngineSetting<string>;
}

/** The process that takes requests in the engine's stead: llm-d's routing sidecar, or a Dynamo frontend. */
export interface Front extends Pick<Launch, "program" | "line"> {
  container: string;
  takesArgs: boolean;
  port: EngineSetting<number>;
  tls: EngineSetting<boolean>;
  routerMode: EngineSetting<string>;
}

const FRONTS: readonly Program[] = ["routing-sidecar", "dynamo.frontend"];
const TOKEN_VARIABLES = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"];

/** Undefined when no container runs an engine that is known here. A lone Dynamo frontend counts as one. */
export function readModelServer(
  pod: Pod["spec"],
  configMaps: ConfigMaps = () => undefined,
): ModelServer | undefined {
  const launches = runningContainers(pod).flatMap((container) => launchesOf(container, configMaps));
  // The followers of a multi-node vLLM serve nothing.
  const engines = launches.filter(
    ({ program, line }) => !FRONTS.includes(program) && !line.toggle("headless"),
  );
  const front = launches.find(({ program }) => FRONTS.includes(program));
  const main =
    engines.find(({ isGuess }) => !isGuess) ??
    engines[0] ??
    launches.find(({ program }) => program === "dynamo.frontend");
  if (!main) return undefined;

  const { program, line, container, from, isGuess, takesArgs } = main;
  const alike = engines.filter((other) => other.program === program && other.isGuess === isGuess);
  const settings = alike
    .map((other) => readEngine(program, other.line, other.container.image))
    .reduce(agreed, readEngine(program, line, container.image));
  const inFront = front && readFront(front);
  return {
    ...settings,
    engine: engineRunBy(program),
    program,
    line,
    from,
    isGuess,
    takesArgs,
    container: container.name,
    image: container.image ?? "",
    front: inFront,
    rendering: readRendering(program, line, settings.tokenizer.value, (path) =>
      mountedFile(path, container, pod, configMaps),
    ),
    port: inFront?.port ?? settings.port,
    tokenSecret: tokenSecretOf([container, ...(pod.initContainers ?? [])]),
    eventPlane: line.text("event-plane", "DYN_EVENT_PLANE") ?? line.otherwise("zmq", "no DYN_EVENT_PLANE"),
    natsURL: line.text("NATS_SERVER") ?? { from: "no NATS_SERVER" },
    discovery: line.text("discovery-backend", "DYN_DISCOVERY_BACKEND") ?? {
      from: "no DYN_DISCOVERY_BACKEND",
    },
  };
}

function engineRunBy(program: Program): ServerEngine {
  if (program.startsWith("dynamo")) return "dynamo";
  return program === "sglang" || program === "trtllm" ? program : "vllm";
}

/** Sidecars may be declared among the init containers. */
export function runningContainers({ containers, initContainers }: Pod["spec"]): Container[] {
  return [
    ...(containers ?? []),
    ...(initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === "Always"),
  ];
}

/** A script may start the server from several branches, and a pod may run several servers. */
function agreed(first: EngineSettings, second: EngineSettings): EngineSettings {
  const entries = Object.entries(first).map(([name, setting]) => [
    name,
    Bun.deepEquals(setting.value, second[name as keyof EngineSettings].value)
      ? setting
      : { from: "the pod starts the server in several ways, which differ in this" },
  ]);
  return Object.fromEntries(entries);
}

function readFront({ program, line, container, takesArgs }: Launch): Front {
  const given = program === "routing-sidecar" ? line.text("port") : line.text("http-port", "DYN_HTTP_PORT");
  const port = asInteger(given ?? line.otherwise("8000", "the default"));
  return {
    program,
    line,
    container: container.name,
    takesArgs,
    port: { ...port, from: `${port.from} of ${program}` },
    tls:
      line.toggle("secure-proxy") ??
      line.otherwise(program === "routing-sidecar", `the default of ${program}`),
    routerMode:
      line.text("router-mode", "DYN_ROUTER_MODE") ?? line.otherwise("round-robin", "no --router-mode"),
  };
}

/** An init container counts, since it may be the one that downloads the model. `envFrom` does not name the key. */
function tokenSecretOf(containers: readonly Container[]): ModelServer["tokenSecret"] {
  const variables = containers
    .flatMap(({ env }) => env ?? [])
    .filter(({ name }) => TOKEN_VARIABLES.includes(name));
  for (const { name, valueFrom } of variables) {
    const ref = valueFrom?.secretKeyRef;
    if (ref?.name) return { value: { name: ref.name, key: ref.key }, from: name };
  }
  if (variables[0]) return { from: `${variables[0].name} does not come from a Secret` };
  const whole = containers
    .flatMap(({ envFrom }) => envFrom ?? [])
    .map(({ secretRef }) => secretRef?.name ?? "");
  const name = whole.find((name) => /(^|[-.])hf([-.]|$)|hugging/.test(name));
  return name ? { value: { name }, from: "envFrom" } : { from: "no HF_TOKEN" };
}

// What each engine's flags mean, and what it does without them.
import type { JsonObject } from "../../core/json.ts";
import { atRunTime, type CommandLine, known } from "./command-line.ts";
import { UNKNOWN_TEXT } from "./environment.ts";
import type { Program } from "./programs.ts";
import { asInteger, type EngineSetting, mapSetting } from "./setting.ts";

type CacheEvents =
  | { state: "off" }
  /** The engine dials out to `endpoint`, or binds a socket that only its own pod can reach. */
  | { state: "elsewhere"; endpoint: string }
  /** `rest` is what else its configuration holds, such as a topic. */
  | { state: "listening"; port: number; rest?: JsonObject };

export type EngineRole = "prefill" | "decode" | "either" | "none";

export interface EngineSettings {
  host: EngineSetting<string>;
  port: EngineSetting<number>;
  /** Whether it speaks TLS, and nothing else, on that port. */
  tls: EngineSetting<boolean>;
  metrics: EngineSetting<boolean>;
  metricsPort: EngineSetting<number>;
  blockSize: EngineSetting<number>;
  /** A Hub repository or a path. */
  model: EngineSetting<string>;
  tokenizer: EngineSetting<string>;
  /** The first is the one in the engine's metrics. */
  servedNames: EngineSetting<string[]>;
  prefixCaching: EngineSetting<boolean>;
  events: EngineSetting<CacheEvents>;
  /** Its part in handing a KV cache over. `either` can do both, and `none` has no connector for it. */
  role: EngineSetting<EngineRole>;
}

const OFF: CacheEvents = { state: "off" };
const EVENTS_FLAG = "kv-events-config";

export function readEngine(program: Program, line: CommandLine, image = ""): EngineSettings {
  if (program === "sglang") return sglang(line, /sglang[^:]*:v?0\./.test(image));
  if (program === "trtllm") return trtllm(line);
  if (program === "simulator") return simulator(line);
  return program === "vllm" ? vllm(line) : dynamo(program, line);
}

function vllm(line: CommandLine): EngineSettings {
  const port = asInteger(line.text("port") ?? line.otherwise("8000", "vLLM's default"));
  const [first] = line.positional;
  const silenced = line.toggle("disable-log-stats");
  const transfer = line.object("kv-transfer-config");
  return {
    host: line.text("host") ?? line.otherwise("0.0.0.0", "vLLM's default"),
    port,
    tls: servesTls(line),
    metrics: silenced ? mapSetting(silenced, (on) => !on) : line.otherwise(true, "vLLM's default"),
    metricsPort: port,
    blockSize: asInteger(line.text("block-size") ?? line.otherwise("16", "vLLM's default")),
    ...names(line, first ? known(first, "the model argument") : line.text("model"), line.text("tokenizer")),
    prefixCaching: line.toggle("enable-prefix-caching") ?? line.otherwise(true, "vLLM's default"),
    events: zmqEvents(
      line,
      (config) => config.enable_kv_cache_events === true && config.publisher !== "null",
    ),
    role: transfer
      ? mapSetting(transfer, ({ kv_role }) => KV_ROLES.get(kv_role) ?? "either")
      : line.otherwise("none", "no --kv-transfer-config"),
  };
}

const KV_ROLES = new Map<unknown, EngineRole>([
  ["kv_producer", "prefill"],
  ["kv_consumer", "decode"],
]);

function sglang(line: CommandLine, isBeforeRelease1 = false): EngineSettings {
  const port = asInteger(line.text("port") ?? line.otherwise("30000", "SGLang's default"));
  const [first] = line.positional;
  const model = line.text("model-path", "model") ?? (first ? known(first, "the model argument") : undefined);
  const uncached = line.toggle("disable-radix-cache");
  return {
    host: line.text("host") ?? line.otherwise("127.0.0.1", "SGLang's default"),
    port,
    tls: servesTls(line),
    metrics: line.toggle("enable-metrics") ?? line.otherwise(false, "no --enable-metrics"),
    metricsPort: port,
    blockSize: asInteger(line.text("page-size") ?? line.otherwise("1", "SGLang's default")),
    ...names(line, model, line.text("tokenizer-path")),
    prefixCaching: uncached ? mapSetting(uncached, (on) => !on) : line.otherwise(true, "SGLang's default"),
    events: zmqEvents(
      line,
      (config) => config.publisher === "zmq",
      (host, { bind }) => {
        if (typeof bind === "boolean") return bind && !/^(127\.|localhost$)/.test(host);
        return isWildcard(host) || (host === "0.0.0.0" && !isBeforeRelease1);
      },
    ),
    role: disaggregationMode(line),
  };
}

/** All but its address and its model are usually set in a file of options. */
function trtllm(line: CommandLine): EngineSettings {
  const port = asInteger(line.text("port") ?? line.otherwise("8000", "trtllm-serve's default"));
  const [first] = line.positional;
  const unread = { from: "TensorRT-LLM's options are not read" };
  return {
    host: line.text("host") ?? line.otherwise("localhost", "trtllm-serve's default"),
    port,
    tls: { value: false, from: "trtllm-serve" },
    metrics: unread,
    metricsPort: port,
    blockSize: unread,
    ...names(line, first ? known(first, "the model argument") : undefined, line.text("tokenizer")),
    prefixCaching: unread,
    events: { value: OFF, from: "trtllm-serve" },
    role: unread,
  };
}

/** llm-d's simulator speaks as vLLM does, but always dials its subscriber. */
function simulator(line: CommandLine): EngineSettings {
  const cache = line.toggle("enable-kvcache") ?? line.otherwise(false, "no --enable-kvcache");
  const endpoint = line.text("zmq-endpoint")?.value ?? "the address of --zmq-endpoint";
  return {
    ...vllm(line),
    events: mapSetting(cache, (on): CacheEvents => (on ? { state: "elsewhere", endpoint } : OFF)),
    role: { value: "either", from: "the simulator" },
  };
}

const MODE_VARIABLES: Partial<Record<Program, string[]>> = {
  "dynamo.vllm": ["DYN_VLLM_DISAGGREGATION_MODE"],
  "dynamo.trtllm": ["DYN_TRTLLM_DISAGGREGATION_MODE"],
};

/** A worker serves no HTTP but its system port. It passes most flags on to the engine inside it. */
function dynamo(program: Program, line: CommandLine): EngineSettings {
  const inner = program === "dynamo.sglang" ? sglang(line) : vllm(line);
  const systemPort = asInteger(line.text("DYN_SYSTEM_PORT") ?? line.otherwise("-1", "no DYN_SYSTEM_PORT"));
  const flagged = (["prefill", "decode"] as const).find((role) => line.toggle(`is-${role}-worker`)?.value);
  const settings: EngineSettings = {
    ...inner,
    host: line.text("DYN_SYSTEM_HOST") ?? line.otherwise("0.0.0.0", "Dynamo's default"),
    port: { from: "a Dynamo worker takes requests only through a frontend" },
    metrics: mapSetting(systemPort, (port) => port >= 0),
    metricsPort: (systemPort.value ?? 0) > 0 ? systemPort : { from: systemPort.from },
    role: flagged
      ? { value: flagged, from: `--is-${flagged}-worker` }
      : disaggregationMode(line, ...(MODE_VARIABLES[program] ?? [])),
  };
  if (program === "dynamo.sglang" && settings.metrics.value) settings.metrics = inner.metrics;
  if (program === "dynamo.vllm" || program === "dynamo.sglang") return settings;

  const isMocker = program === "dynamo.mocker";
  const own = (name: string): string[] => (program === "dynamo.trtllm" ? [`DYN_TRTLLM_${name}`] : []);
  const blockSize =
    line.text("block-size", "kv-block-size", ...own("KV_BLOCK_SIZE")) ??
    (isMocker ? line.otherwise("64", "the mocker's default") : { from: "no flag sets it" });
  return {
    ...settings,
    ...names(line, line.text("model-path", "model", ...own("MODEL")), undefined),
    blockSize: asInteger(blockSize),
    events: { from: `${program} publishes without --${EVENTS_FLAG}` },
  };
}

function servesTls(line: CommandLine): EngineSetting<boolean> {
  const given = line.text("ssl-certfile") ?? line.toggle("self-signed-certs");
  return given ? mapSetting<unknown, boolean>(given, Boolean) : line.otherwise(false, "no --ssl-certfile");
}

function names(
  line: CommandLine,
  given: EngineSetting<string> | undefined,
  tokenizer: EngineSetting<string> | undefined,
): Pick<EngineSettings, "model" | "tokenizer" | "servedNames"> {
  const model = given ?? { from: "no argument names the model" };
  const unaliased =
    model.value === undefined ? { from: model.from } : line.otherwise([model.value], model.from);
  return { model, tokenizer: tokenizer ?? model, servedNames: line.list("served-model-name") ?? unaliased };
}

function disaggregationMode(line: CommandLine, ...variables: string[]): EngineSetting<EngineRole> {
  const mode =
    line.text("disaggregation-mode", ...variables) ?? line.otherwise("", "no --disaggregation-mode");
  return mapSetting(mode, (value) => (value === "prefill" || value === "decode" ? value : "none"));
}

function isWildcard(host: string): boolean {
  return host === "*";
}

/** A publisher dials any address that it does not bind. vLLM binds only a wildcard, which 0.0.0.0 is not. */
function zmqEvents(
  line: CommandLine,
  isOn: (config: JsonObject) => boolean,
  listensOn: (host: string, config: JsonObject) => boolean = isWildcard,
): EngineSetting<CacheEvents> {
  const { value: config, from } = line.object(EVENTS_FLAG) ?? { from: "" };
  if (!from) return line.otherwise(OFF, `no --${EVENTS_FLAG}`);
  if (!config) return { from };
  if (!isOn(config)) return { value: OFF, from: `${from}, which leaves publishing off` };

  const endpoint = String(config.endpoint ?? "tcp://*:5557");
  const [, host = "", port] = /^tcp:\/\/(.+):(\d+)$/.exec(endpoint) ?? [];
  const { enable_kv_cache_events: _on, publisher: _publisher, endpoint: _endpoint, ...others } = config;
  const rest = Object.keys(others).length > 0 ? others : undefined;
  if (port && listensOn(host, config))
    return { value: { state: "listening", port: Number(port), rest }, from };
  if (endpoint.includes(UNKNOWN_TEXT) && !/^tcp:\/\/[a-z]/.test(endpoint))
    return atRunTime(`${from}'s endpoint`);
  return { value: { state: "elsewhere", endpoint: endpoint.replaceAll(UNKNOWN_TEXT, "…") }, from };
}

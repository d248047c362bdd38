// Each way to put one URL before some pods: a picker with Envoy, or a proxy.
import { join } from "node:path";
import { BINARY, harness } from "../cluster.ts";

export interface Contender {
  name: string;
  start(pods: readonly string[]): Promise<Running>;
}

export interface Running extends AsyncDisposable {
  url: string;
  /** Of the picker or the proxy. */
  pid?: number;
  envoyPid?: number;
}

interface Process {
  pid: number;
  stop(): Promise<unknown>;
}

interface EnvoyOptions {
  request?: string;
  response?: string;
  pods?: readonly string[];
  adjust?(config: object, http: { http_filters: object[] }): void;
}

const { scratch, freePorts, start } = await harness<{
  scratch(): string;
  freePorts(count: number): number[];
  start(command: string[]): Process & { until(check: () => Promise<void>): Promise<void> };
}>("process");
const { startEnvoy } = await harness<{
  startEnvoy(picker: string, options: EnvoyOptions): Promise<Process & { url: string }>;
}>("envoy");

const TOKENIZER_READY = /^epp_tokenizer_state\{state="ready"/m;

/** Starts a program, and waits until one of its pages matches. */
async function launch(command: string[], page: string, ready = /^/): Promise<Process> {
  const process = start(command);
  await process.until(async () => {
    const response = await fetch(page);
    if (!response.ok || !ready.test(await response.text())) throw new Error(`${command[0]} is not ready`);
  });
  return process;
}

function running(url: string, own: Process | undefined, envoy?: Process): Running {
  return {
    url,
    pid: own?.pid,
    envoyPid: envoy?.pid,
    [Symbol.asyncDispose]: async () => void (await Promise.all([own?.stop(), envoy?.stop()])),
  };
}

async function behindEnvoy(command: string[], ready?: RegExp, options: EnvoyOptions = {}): Promise<Running> {
  const [grpc, health, metrics] = freePorts(3);
  const ports = [`--grpc-port=${grpc}`, `--grpc-health-port=${health}`, `--metrics-port=${metrics}`];
  const picker = await launch([...command, ...ports], `http://127.0.0.1:${metrics}/metrics`, ready);
  const envoy = await startEnvoy(`127.0.0.1:${grpc}`, options);
  return running(envoy.url, picker, envoy);
}

/** Round robin, with no picker: what the gateway costs in any case. */
export const ENVOY_ALONE: Contender = {
  name: "Envoy alone",
  async start(pods) {
    const envoy = await startEnvoy("127.0.0.1:1", { pods, adjust: (_, http) => http.http_filters.shift() });
    return running(envoy.url, undefined, envoy);
  },
};

export function ourPicker(name: string, tokenizer: string, envoy?: EnvoyOptions): Contender {
  const serve = [BINARY, "serve", "--log-level=error", `--tokenizer-path=${tokenizer}`];
  return { name, start: (pods) => behindEnvoy([...serve, `--endpoints=${pods}`], TOKENIZER_READY, envoy) };
}

/** With the plugins of its default guide, which estimate tokens from the prompt's bytes. */
export function llmD(program: string): Contender {
  const producers = ["approx-prefix-cache-producer", "inflight-load-producer"];
  const profile = ["prefix-cache-affinity-filter", "token-load-scorer"];
  const off = ["secure-serving", "metrics-endpoint-auth", "tracing", "enable-pprof"];
  return {
    name: "llm-d",
    async start(pods) {
      const [path, file] = [join(scratch(), "endpoints.yaml"), join(scratch(), "config.yaml")];
      const endpoints = pods.map((pod, index) => {
        const [address, port] = pod.split(":");
        return { name: `pod-${index}`, address, port };
      });
      const config = {
        apiVersion: "llm-d.ai/v1alpha1",
        kind: "EndpointPickerConfig",
        plugins: [
          ...[...producers, ...profile].map((type) => ({ type })),
          { type: "file-discovery", parameters: { path } },
        ],
        schedulingProfiles: [{ name: "default", plugins: profile.map((pluginRef) => ({ pluginRef })) }],
        dataLayer: { discovery: { pluginRef: "file-discovery" } },
      };
      await Bun.write(path, JSON.stringify({ endpoints }));
      await Bun.write(file, JSON.stringify(config));
      const flags = [...off.map((flag) => `--${flag}=false`), "-v=0", "--pool-name=bench"];
      return behindEnvoy([program, ...flags, `--config-file=${file}`]);
    },
  };
}

/** Without a tokenizer it compares prompts as text. */
export function ourProxy(name: string, tokenizer?: string): Contender {
  const proxy = [
    BINARY,
    "proxy",
    "--log-level=error",
    tokenizer ? `--tokenizer-path=${tokenizer}` : "--text-only",
  ];
  return {
    name,
    async start(pods) {
      const [port] = freePorts(1);
      const url = `http://127.0.0.1:${port}`;
      const command = [...proxy, `--port=${port}`, `--endpoints=${pods}`];
      return running(url, await launch(command, `${url}/metrics`, tokenizer ? TOKENIZER_READY : undefined));
    },
  };
}

/** smg and vllm-router take the same flags. */
export function rustRouter(name: string, ...program: string[]): Contender {
  return {
    name,
    async start(pods) {
      const [port, metrics] = freePorts(2);
      const url = `http://127.0.0.1:${port}`;
      const flags = `--host 127.0.0.1 --port ${port} --prometheus-host 127.0.0.1 --prometheus-port ${metrics} --log-level error --policy cache_aware --worker-urls`;
      const command = [...program, ...flags.split(" "), ...pods.map((pod) => `http://${pod}`)];
      return running(url, await launch(command, `${url}/readiness`));
    },
  };
}

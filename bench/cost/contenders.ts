import { readFileSync } from "node:fs";
import { join } from "node:path";
import { POOL_CONFIG_API_VERSION } from "../../lib/picker/config/pool-config.ts";
import { BINARY, harness } from "../cluster.ts";
import type { Pool } from "./stage.ts";

const CLOCK_TICKS_PER_SECOND = 100;
const WEIGHTS = { "queue-scorer": 2, "kv-cache-utilization-scorer": 2, "prefix-cache-scorer": 3 };

/** Upstream's default, which both sides load unchanged. */
const EQUIVALENT = {
  apiVersion: POOL_CONFIG_API_VERSION,
  kind: "EndpointPickerConfig",
  plugins: Object.keys(WEIGHTS).map((type) => ({ type })),
  schedulingProfiles: [
    {
      name: "default",
      plugins: Object.entries(WEIGHTS).map(([pluginRef, weight]) => ({ pluginRef, weight })),
    },
  ],
};

export interface Contender {
  name: string;
  command(configFile: string): string[];
  /** It is not measured until its metrics show this. */
  readyWhen?: RegExp;
}

export interface Running extends AsyncDisposable {
  port: number;
  /** Of all its threads, in the kernel and out. */
  cpuSeconds(): number;
  peakMegabytes(): number;
}

const SERVE = [BINARY, "serve", "--log-level=error"];

export const OURS: Contender = {
  name: "ours, equivalent plugins",
  command: (configFile) => [...SERVE, `--config-file=${configFile}`],
};

export function oursByDefault(tokenizer: string): Contender {
  return {
    name: "ours, default",
    command: () => [...SERVE, `--tokenizer-path=${tokenizer}`],
    readyWhen: /^epp_tokenizer_state\{state="ready"/m,
  };
}

/** Upstream's picker, or any that takes its flags. */
export function peer(path: string): Contender {
  const off = ["secure-serving", "metrics-endpoint-auth", "tracing", "enable-pprof"].map(
    (flag) => `--${flag}=false`,
  );
  return {
    name: `peer ${path.split("/").at(-1)}`,
    command: (file) => [path, ...off, "-v=0", `--config-file=${file}`],
  };
}

export interface Processes {
  scratch(): string;
  freePorts(count: number): number[];
  start(
    command: string[],
    env: object,
  ): { pid: number; until(check: () => Promise<void>): Promise<void>; stop(): Promise<unknown> };
}

export function cpuSecondsOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/.*\) /, "")
    .split(" ")
    .slice(11, 13);
  return (Number(user) + Number(system)) / CLOCK_TICKS_PER_SECOND;
}

export function peakMegabytesOf(pid: number): number {
  return (1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])) / 1e6;
}

export async function start({ command, readyWhen = /^/ }: Contender, pool: Pool): Promise<Running> {
  const { scratch, freePorts, start } = await harness<Processes>("process");
  const configFile = join(scratch(), "pool.yaml");
  await Bun.write(configFile, JSON.stringify(EQUIVALENT));
  const [port = 0, health, metrics] = freePorts(3);
  const process = start(
    [
      ...command(configFile),
      ...[`--pool-name=${pool.name}`, `--pool-namespace=${pool.namespace}`],
      ...[`--grpc-port=${port}`, `--grpc-health-port=${health}`, `--metrics-port=${metrics}`],
    ],
    pool.env,
  );
  await process.until(async () => {
    const page = await (await fetch(`http://127.0.0.1:${metrics}/metrics`, { proxy: false })).text();
    const ready = Number(/^inference_pool_ready_pods\S* (\d+)/m.exec(page)?.[1]);
    if (ready !== pool.addresses.length || !readyWhen.test(page))
      throw new Error("the picker did not get ready");
  });

  return {
    port,
    cpuSeconds: () => cpuSecondsOf(process.pid),
    peakMegabytes: () => peakMegabytesOf(process.pid),
    [Symbol.asyncDispose]: async () => void (await process.stop()),
  };
}

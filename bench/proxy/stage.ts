import { readFileSync } from "node:fs";
import { join } from "node:path";
import { linesOf } from "../../lib/core/streams.ts";
import { BINARY, harness } from "../cluster.ts";
import { cpuSecondsOf, type Processes, peakMegabytesOf } from "../cost/contenders.ts";
import type { Pace } from "./engines.ts";

export interface Engines extends Disposable {
  urls: string[];
  setPace(pace: Pace): Promise<unknown>;
  openStreams(): Promise<number>;
}

export async function startEngines(count: number): Promise<Engines> {
  const ports = (await harness<Processes>("process")).freePorts(count);
  const child = Bun.spawn([process.execPath, join(import.meta.dir, "engines.ts"), ...ports.map(String)], {
    stdin: "pipe",
  });
  await linesOf(new Response(child.stdout)).next();
  const urls = ports.map((port) => `http://127.0.0.1:${port}`);
  return {
    urls,
    setPace: (pace) => fetch(`${urls[0]}/pace`, { method: "POST", body: JSON.stringify(pace) }),
    openStreams: async () => Number(await (await fetch(`${urls[0]}/open`)).text()),
    [Symbol.dispose]: () => child.kill(),
  };
}

export interface RouterCommand {
  name: string;
  command(engines: string[], port: number, sparePort: number): string[];
  /** It is not measured until its metrics show this. */
  readyWhen?: RegExp;
}

export function ours(name: string, flag: string, readyWhen?: RegExp): RouterCommand {
  return {
    name,
    command: (engines, port) => [
      BINARY,
      "proxy",
      "--log-level=error",
      flag,
      `--port=${port}`,
      `--endpoints=${engines}`,
    ],
    readyWhen,
  };
}

/** smg and vllm-router take the same flags. */
export function rustRouter(name: string, ...program: string[]): RouterCommand {
  return {
    name,
    command: (engines, port, sparePort) => [
      ...program,
      ...[
        "--host",
        "127.0.0.1",
        "--port",
        `${port}`,
        "--prometheus-host",
        "127.0.0.1",
        "--prometheus-port",
        `${sparePort}`,
      ],
      ...["--log-level", "error", "--policy", "cache_aware", "--worker-urls", ...engines],
    ],
  };
}

export interface RunningRouter extends AsyncDisposable {
  url: string;
  cpuSeconds(): number;
  megabytes(): number;
  peakMegabytes(): number;
}

export async function startRouter(
  { command, readyWhen }: RouterCommand,
  engines: Engines,
): Promise<RunningRouter> {
  const { freePorts, start } = await harness<Processes>("process");
  const [port = 0, sparePort = 0] = freePorts(2);
  const url = `http://127.0.0.1:${port}`;
  const { pid, until, stop } = start(command(engines.urls, port, sparePort), {});
  await engines.setPace({ chunks: 1, gapMs: 1 });
  await until(async () => {
    await timeToFirstChunk(
      url,
      '{"model":"bench","stream":true,"messages":[{"role":"user","content":"hi"}]}',
    );
    if (readyWhen && !readyWhen.test(await (await fetch(`${url}/metrics`)).text()))
      throw new Error("not ready");
  });
  return {
    url,
    cpuSeconds: () => cpuSecondsOf(pid),
    megabytes: () =>
      (1024 * Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])) / 1e6,
    peakMegabytes: () => peakMegabytesOf(pid),
    [Symbol.asyncDispose]: async () => void (await stop()),
  };
}

/** Sends a chat, and reads its whole answer. Anything but a complete one throws. */
export async function timeToFirstChunk(url: string, body: string | Uint8Array): Promise<number> {
  const sentAt = performance.now();
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body });
  let firstAt: number | undefined;
  let last: Uint8Array = new Uint8Array();
  for await (last of response.body ?? []) firstAt ??= performance.now();
  if (firstAt === undefined || !Buffer.from(last).includes("[DONE]"))
    throw new Error(`${url} answered ${response.status}: ${Buffer.from(last)}`);
  return firstAt - sentAt;
}

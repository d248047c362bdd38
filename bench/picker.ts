import { join } from "node:path";
import { percentile } from "../lib/percentile.ts";
import { table } from "../lib/print/text.ts";
import { linesOf } from "../lib/streams.ts";
import { Gateway } from "./gateway.ts";
import { closedLoop, openLoop } from "./load.ts";

const PODS = 8;
const PROMPT_BYTES = 4096;
const SECONDS = 10;

async function firstLine(stream: ReadableStream): Promise<string> {
  const { value } = await linesOf(new Response(stream)).next();
  return value;
}

/** The cost of the compiled picker, under load from this process. */
export async function benchPicker(binary: string): Promise<string> {
  await using pods = Bun.spawn([process.execPath, join(import.meta.dir, "pods.ts"), String(PODS)], {
    stdin: "pipe",
  });
  const endpoints = await firstLine(pods.stdout);
  const anyPorts = ["--grpc-port=0", "--grpc-health-port=0", "--metrics-port=0"];
  await using picker = Bun.spawn(
    [binary, "serve", "--bind=127.0.0.1", `--endpoints=${endpoints}`, ...anyPorts],
    { stderr: "pipe" },
  );
  const { ports } = JSON.parse(await firstLine(picker.stderr));
  const gateway = new Gateway(ports.extProc, endpoints.split(","), PROMPT_BYTES);

  async function cpuSeconds(): Promise<number> {
    const page = await (await fetch(`http://127.0.0.1:${ports.metrics}/metrics`, { proxy: false })).text();
    return Number(/^process_cpu_seconds_total (.*)$/m.exec(page)?.[1]);
  }

  async function measure(name: string, load: () => Promise<number[]>): Promise<string[]> {
    const [cpuBefore, startedAt] = [await cpuSeconds(), performance.now()];
    const latencies = await load();
    const seconds = (performance.now() - startedAt) / 1000;
    const cpu = (await cpuSeconds()) - cpuBefore;
    const count = latencies.length;
    const perRequest = [
      `${Math.round((1e6 * cpu) / count)} µs`,
      String(Math.round(count / cpu)),
      ...[50, 99].map((rank) => `${percentile(latencies, rank).toFixed(2)} ms`),
    ];
    return [
      name,
      String(Math.round(count / seconds)),
      `${Math.round((100 * cpu) / seconds)}%`,
      ...(count > 0 ? perRequest : []),
    ];
  }

  await closedLoop(gateway, 16, 5);
  const rows = [
    ["LOAD", "REQUESTS/S", "OF A CORE", "CPU/REQUEST", "PICKS/S/CORE", "ADDED P50", "ADDED P99"],
    await measure("open loop", () => openLoop(gateway, 1000, SECONDS)),
    await measure("open loop", () => openLoop(gateway, 3000, SECONDS)),
    await measure("32 at a time", () => closedLoop(gateway, 32, SECONDS)),
    await measure("idle", () => Bun.sleep(1000 * SECONDS).then(() => [])),
  ];
  gateway.close();
  picker.kill();
  await picker.exited;
  const peakMegabytes = Math.round(Number(picker.resourceUsage()?.maxRSS) / 1e6);
  return `Picker: ${PROMPT_BYTES}-byte prompts, ${PODS} simulated pods\n${table(rows)}\nPeak memory: ${peakMegabytes} MB`;
}

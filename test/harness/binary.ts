import { join } from "node:path";
import { run, start } from "./process.ts";

export const ROOT = join(import.meta.dir, "../..");

/** The compiled binary under `bun run test`; the source under a bare `bun test`, which builds nothing. */
export const EPP = process.env.EPP_TEST_BINARY
  ? [process.env.EPP_TEST_BINARY]
  : [process.execPath, join(ROOT, "cmd/main.ts")];

/** No test may find the developer's own cluster. */
export const NO_CLUSTER = { KUBECONFIG: "/nonexistent", KUBERNETES_SERVICE_HOST: "" };

export function epp(args, { env = {}, ...options } = {}) {
  return run([...EPP, ...args], { ...options, env: { ...NO_CLUSTER, ...env } });
}

/** Starts `serve` on loopback, on ports of its own choosing. */
export async function startServe(args, env = {}) {
  const anyPorts = ["--grpc-port", "0", "--grpc-health-port", "0", "--metrics-port", "0"];
  const process = start([...EPP, "serve", "--bind", "127.0.0.1", ...anyPorts, ...args], {
    ...NO_CLUSTER,
    ...env,
  });
  const { ports } = await process.until(() => JSON.parse(process.log().match(/^.*"serving".*$/m)[0]));
  return {
    ...process,
    extProc: `127.0.0.1:${ports.extProc}`,
    health: `127.0.0.1:${ports.health}`,
    metric: (name, labels = {}) => readMetric(`127.0.0.1:${ports.metrics}`, name, labels),
  };
}

export async function readMetric(address, name, labels = {}) {
  return sumSeries(await (await fetch(`http://${address}/metrics`, { proxy: false })).text(), name, labels);
}

/** The sum of the matching samples; undefined if there are none. */
export function sumSeries(page, name, labels = {}) {
  const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  const values = page
    .split("\n")
    .filter((line) => line.split(/[{ ]/)[0] === name && wanted.every((pair) => line.includes(pair)))
    .map((line) => Number(line.split(" ").at(-1)));
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}

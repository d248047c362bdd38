import { join } from "node:path";
import { run, start } from "./process.ts";

export const ROOT = join(import.meta.dir, "../..");

/** The compiled binary under `bun run test`; the source under a bare `bun test`, which builds nothing. */
export const EPP = process.env.EPP_TEST_BINARY
  ? [process.env.EPP_TEST_BINARY]
  : [process.execPath, join(ROOT, "cmd/main.ts")];

/** No test may find the developer's own cluster. */
export const NO_CLUSTER = { KUBECONFIG: "/nonexistent", KUBERNETES_SERVICE_HOST: "" };

/** Nor may it reach the Hub, unless it says where. No gateway needs time to hear of a stop. */
const withDefaults = (env) => ({
  ...NO_CLUSTER,
  ...(!env.HF_ENDPOINT && { HF_HUB_OFFLINE: "1" }),
  EPP_SHUTDOWN_DELAY: "0",
  ...env,
});

export function epp(args, { env = {}, ...options } = {}) {
  return run([...EPP, ...args], { ...options, env: withDefaults(env) });
}

async function startServer(args, env) {
  const process = start([...EPP, ...args], withDefaults(env));
  return { process, ...(await process.until(() => JSON.parse(process.log().match(/^.*"serving".*$/m)[0]))) };
}

/** Starts `serve` on loopback, on ports of its own choosing. */
export async function startServe(args, env = {}) {
  const anyPorts = ["--grpc-port", "0", "--grpc-health-port", "0", "--metrics-port", "0"];
  const { process, ports } = await startServer(["serve", "--bind", "127.0.0.1", ...anyPorts, ...args], env);
  const http = `127.0.0.1:${ports.metrics}`;
  return {
    ...process,
    extProc: `127.0.0.1:${ports.extProc}`,
    health: `127.0.0.1:${ports.health}`,
    http,
    metric: (name, labels = {}) => readMetric(http, name, labels),
  };
}

/** The same for `proxy`. */
export async function startProxy(args, env = {}) {
  const { process, url, ports } = await startServer(["proxy", "--port", "0", ...args], env);
  const metric = (name, labels = {}) => readMetric(`127.0.0.1:${ports.http}`, name, labels);
  return { ...process, url, ports, metric, [Symbol.asyncDispose]: () => process.stop() };
}

/** The same for `shim`. */
export async function startShim(args = []) {
  const { process, port } = await startServer(["shim", "--port", "0", ...args], {});
  return { ...process, url: `http://127.0.0.1:${port}` };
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

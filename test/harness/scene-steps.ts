// Changes to a scene, for the cases of the checks.
import { deployment, podOf } from "./scene.ts";
import { setEnv } from "./scene-engines.ts";

export const TRANSFER = ["--kv-transfer-config", '{"kv_role":"kv_both"}'];
export const SIDECAR = {
  name: "proxy",
  image: "llm-d-routing-sidecar",
  args: ["--port=8000", "--secure-proxy=false"],
  restartPolicy: "Always",
};

/** Runs `steps` in turn. */
export const all =
  (...steps) =>
  (scene) => {
    for (const step of steps) step(scene);
  };
export const flags =
  (...args) =>
  ({ server }) =>
    server.args.push(...args);
export const events = (config) =>
  flags("--kv-events-config", JSON.stringify({ enable_kv_cache_events: true, ...config }));
export const variable =
  (name, value) =>
  ({ server }) =>
    setEnv(server, name, value);
export const renamed = (from, to) => (scene) => {
  scene.serverMetrics = scene.serverMetrics.replaceAll(from, to);
};

/** Adds a second workload to the pool, like the first but for `change`. */
export function addWorkload(scene, name, labels, change) {
  const container = structuredClone(scene.server);
  change?.(container);
  const workload = scene.add(deployment(name, container, "llm", { app: "llama", ...labels }));
  const pod = scene.source === "cluster" ? scene.add(podOf(workload, 5)) : undefined;
  return { workload, container, pod };
}

export function disaggregate(scene) {
  scene.server.args.push(...TRANSFER);
  scene.prefill = addWorkload(scene, "prefill", { "llm-d.ai/role": "prefill" });
  scene.server.args.push("--port=8200");
  scene.workload.spec.template.metadata.labels["llm-d.ai/role"] = "decode";
  scene.workload.spec.template.spec.initContainers = [structuredClone(SIDECAR)];
}
export const SPLIT = { given: { spec: { mode: "disaggregated" } }, healthy: disaggregate };

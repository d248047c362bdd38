// Many healthy pickers on a real API server. Their pods are only objects, which all point at one stand-in.
import pLimit from "p-limit";
import { API_PATHS } from "../../lib/picker/report/report.ts";
import { f5epp, inferencePool } from "./fixtures.ts";
import { BRIDGE } from "./network.ts";
import { eventually } from "./process.ts";
import { deployment, podOf, Scene } from "./scene.ts";

const GATEWAY_API = "gateway.networking.k8s.io";

/** A CRD that takes any content, for a kind whose controller is not part of these tests. */
export async function installLooseCrd(cluster, apiVersion, kind, plural, scope = "Namespaced") {
  const [group, name] = apiVersion.split("/");
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await cluster.api("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
    metadata: {
      name: `${plural}.${group}`,
      annotations: { "api-approved.kubernetes.io": "unapproved, for tests" },
    },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema }],
    },
  });
  await eventually(() => cluster.api("GET", `/apis/${apiVersion}/${plural}`));
}

export async function installGateway(cluster) {
  await Promise.all([
    installLooseCrd(cluster, `${GATEWAY_API}/v1`, "HTTPRoute", "httproutes"),
    installLooseCrd(cluster, `${GATEWAY_API}/v1`, "Gateway", "gateways"),
    installLooseCrd(cluster, `${GATEWAY_API}/v1`, "GatewayClass", "gatewayclasses", "Cluster"),
  ]);
  const { gateway, gatewayClass } = new Scene();
  gateway.metadata = { name: "edge", namespace: "default" };
  gateway.spec.listeners[0].allowedRoutes = { namespaces: { from: "All" } };
  await cluster.apply({ ...gatewayClass, metadata: { name: "edge" } }, gateway);
}

export function routeTo(namespace, name) {
  const parentRef = { name: "edge", namespace: "default" };
  return {
    apiVersion: `${GATEWAY_API}/v1`,
    kind: "HTTPRoute",
    metadata: { name, namespace },
    spec: {
      parentRefs: [parentRef],
      hostnames: [`${name}.${namespace}.example.com`],
      rules: [{ backendRefs: [{ group: "inference.networking.k8s.io", kind: "InferencePool", name }] }],
    },
    status: { parents: [{ parentRef, conditions: [{ type: "Accepted", status: "True" }] }] },
  };
}

/** Answers as every picker and model server of the fleet. */
export function startStandIn(metricsPadding = "") {
  const { report, serverMetrics } = new Scene();
  const servers = [
    Bun.serve({ hostname: BRIDGE.address, port: 9090, routes: { [API_PATHS.state]: Response.json(report) } }),
    Bun.serve({
      hostname: BRIDGE.address,
      port: 8000,
      routes: { "/metrics": new Response(metricsPadding + serverMetrics) },
    }),
  ];
  return { [Symbol.dispose]: () => servers.map((server) => server.stop(true)) };
}

/** Adds pools pool-0 and so on to a new namespace. No controller manager or node may be running. */
export async function addFleet(cluster, size, serversEach = 2) {
  const namespace = await cluster.newNamespace();
  const pathOf = (apiVersion, plural) =>
    `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/namespaces/${namespace}/${plural}`;
  const create = (plural, object) => cluster.api("POST", pathOf(object.apiVersion, plural), object);
  const each = (step) => pLimit(8).map(Array(size).keys(), (index) => step(`pool-${index}`));
  const reconcile = () => cluster.epp(["reconcile", "-n", namespace]);
  const { server } = new Scene();

  async function run(owner, index, serviceAccountName) {
    const { status, ...pod } = podOf(owner, index);
    const ownerReferences = [
      { apiVersion: "apps/v1", uid: owner.metadata.uid, ...pod.metadata.ownerReferences[0] },
    ];
    await create("pods", {
      ...pod,
      metadata: { ...pod.metadata, ownerReferences },
      spec: { ...pod.spec, serviceAccountName },
    });
    await cluster.api("PATCH", `${pathOf("v1", "pods")}/${pod.metadata.name}/status`, {
      status: { ...status, podIP: BRIDGE.address },
    });
  }

  await each(async (name) => {
    await create("inferencepools", inferencePool(namespace, name));
    await create("f5-epps", f5epp(namespace, name, { poolRef: { name } }));
    await create("httproutes", routeTo(namespace, name));
  });
  await reconcile();
  await each(async (name) => {
    const workload = await create("deployments", deployment(name, server, namespace));
    for (let index = 0; index < serversEach; index++) await run(workload, index, `${name}-epp`);
    const status = { replicas: 1, readyReplicas: 1 };
    await run(
      await cluster.api("PATCH", `${pathOf("apps/v1", "deployments")}/${name}-epp/status`, { status }),
      0,
      `${name}-epp`,
    );
  });
  await reconcile();
  return namespace;
}

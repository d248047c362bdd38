// A healthy installation as plain objects, for tests to break. Nothing here talks to a cluster.
import { f5eppCrd } from "../../lib/cluster/api/crd.ts";
import { INFERENCE_POOL } from "../../lib/cluster/api/kinds.ts";
import { keyOf } from "../../lib/cluster/kube/objects.ts";
import { nextStatus } from "../../lib/controller/reconcile/status.ts";
import { renderF5EPP } from "../../lib/controller/render/children.ts";
import { diagnoseAll } from "../../lib/diagnostics/doctor/diagnose.ts";
import { Assembler } from "../../lib/diagnostics/snapshot/assemble.ts";
import { fromBundle, toBundle } from "../../lib/diagnostics/snapshot/bundle.ts";
import { fromManifests } from "../../lib/diagnostics/snapshot/files.ts";
import { inventoryOf } from "../../lib/diagnostics/snapshot/inventory.ts";
import { ALL_KINDS } from "../../lib/diagnostics/snapshot/kinds.ts";
import { logKey, noObservations, pageKey } from "../../lib/diagnostics/snapshot/observations.ts";
import { secretsOf } from "../../lib/diagnostics/snapshot/observe.ts";
import { scrapePortOf } from "../../lib/diagnostics/snapshot/scrape-port.ts";
import { factsOfSecret } from "../../lib/diagnostics/snapshot/secret-facts.ts";
import { clusterSnapshotOf } from "../../lib/diagnostics/snapshot/survey.ts";
import { f5epp, inferencePool } from "./fixtures.ts";
import { ENGINE_SETUPS, f5Metrics, healthyReport } from "./scene-engines.ts";

export const NOW = new Date("2026-03-01T12:00:00Z");
export const minutesAgo = (minutes) => new Date(NOW.getTime() - minutes * 60_000).toISOString();

export function object(apiVersion, kind, name, content = {}, namespace = "llm") {
  const { metadata, ...rest } = content;
  const common = { name, namespace: namespace || undefined, creationTimestamp: minutesAgo(600) };
  return { apiVersion, kind, metadata: { ...common, ...metadata }, ...rest };
}

export function deployment(name, container, namespace = "llm", labels = { app: name }) {
  const template = { metadata: { labels }, spec: { containers: [container] } };
  const content = {
    spec: { replicas: 1, selector: { matchLabels: { ...labels } }, template },
    status: { replicas: 1, readyReplicas: 1 },
  };
  return object("apps/v1", "Deployment", name, content, namespace);
}

/** A Ready pod. It shares its labels and spec with the template, so a change to one shows in both. */
export function podOf({ metadata, spec: { template } }, index) {
  const owner = { kind: "ReplicaSet", name: metadata.name, controller: true };
  const running = { ready: true, restartCount: 0, state: { running: { startedAt: minutesAgo(60) } } };
  const statuses = (containers = []) =>
    containers.map(({ name, image }) => ({ name, image, ...structuredClone(running) }));
  return object(
    "v1",
    "Pod",
    `${metadata.name}-${index}`,
    {
      metadata: {
        labels: template.metadata.labels,
        ownerReferences: [owner],
        creationTimestamp: minutesAgo(61),
      },
      spec: template.spec,
      status: {
        phase: "Running",
        podIP: `10.244.0.${10 + index}`,
        conditions: [{ type: "Ready", status: "True" }],
        containerStatuses: statuses(template.spec.containers),
        initContainerStatuses: statuses(template.spec.initContainers),
      },
    },
    metadata.namespace,
  );
}

export function crd(name, version, metadata = {}) {
  const spec = { versions: [{ name: version, served: true }] };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, { metadata, spec }, "");
}

const GATEWAY_API = "gateway.networking.k8s.io/v1";

/** F5EPP llm/chat for the pool llama. Change any field, then call `gather`. */
export class Scene {
  /** Besides the named parts. */
  extras = [];
  removed = new Set();
  /** By kind, or "log" or "proxy": why it cannot be read. */
  forbidden = new Map();
  missingKinds = new Set();
  /** What every picker pod logs, by container; `previous` is the picker's before a restart. */
  logs = {};
  /** These three are a value, or a failed read such as `{ state: "failed", reason }`. */
  pickerMetrics = "";
  serverMetrics;
  report;
  /** What --probe found. */
  probes = {};

  constructor({ engine = "vllm", vendor = "kubectl-epp", source = "cluster", spec = {} } = {}) {
    const setup = ENGINE_SETUPS[engine]();
    Object.assign(this, { vendor, source, serverMetrics: setup.metrics });
    if (vendor === "f5") this.pickerMetrics = f5Metrics({ hit: 600, miss: 400 });
    this.pool = inferencePool("llm");
    this.pool.spec.targetPorts = [{ number: setup.port }];
    this.server = setup.container;
    this.workload = deployment("llama", this.server);
    this.workload.spec.replicas = 2;
    this.workload.spec.template.spec.containers.push(...(setup.sidecars ?? []));
    this.serverPods = [0, 1].map((index) => podOf(this.workload, index));

    const controllerName =
      vendor === "f5" ? "f5.com/f5-bnk-f5-cne-controller" : "istio.io/gateway-controller";
    this.gatewayClass = object(GATEWAY_API, "GatewayClass", "edge", { spec: { controllerName } }, "");
    this.gateway = object(GATEWAY_API, "Gateway", "edge", {
      spec: { gatewayClassName: "edge", listeners: [{ name: "http", port: 80, protocol: "HTTP" }] },
    });
    this.backend = { group: "inference.networking.k8s.io", kind: "InferencePool", name: "llama" };
    this.route = object(GATEWAY_API, "HTTPRoute", "llama", {
      spec: {
        parentRefs: [{ name: "edge" }],
        rules: [{ backendRefs: [this.backend], timeouts: { request: "0s" } }],
      },
    });

    this.crd = f5eppCrd();
    this.poolCrd = crd(`${INFERENCE_POOL.plural}.inference.networking.k8s.io`, "v1", {
      annotations: { "inference.networking.k8s.io/bundle-version": "v1.4.0" },
    });
    if (vendor === "f5") {
      this.crd.metadata.labels = {};
      this.cneInstance = object(
        "k8s.f5.com/v1",
        "CNEInstance",
        "bnk",
        { spec: { eppNamespaces: ["llm"] } },
        "f5-bnk",
      );
    } else {
      const container = {
        name: "controller",
        image: "kubectl-epp:1",
        command: ["kubectl-epp"],
        args: ["watch", "-A"],
      };
      this.controller = deployment("kubectl-epp", container, "epp-system");
    }

    this.epp = f5epp("llm", "chat", { engine, ...setup.spec });
    Object.assign(this.epp.metadata, {
      uid: "uid-of-chat",
      generation: 1,
      creationTimestamp: minutesAgo(120),
    });
    this.respec(spec);
  }

  /** Replaces top-level fields of the spec, and makes the children, pods, status and report anew. */
  respec(spec) {
    Object.assign(this.epp.spec, spec);
    const options = { pickerImage: "kubectl-epp:1", fluentBitImage: "fluent/fluent-bit:4.2.3" };
    const rendered = renderF5EPP(this.epp, options);
    if (!rendered.ok)
      throw new Error(`assign an invalid spec directly: ${JSON.stringify(rendered.problems)}`);
    this.children = structuredClone(rendered.value.children);
    if (this.vendor === "f5") for (const { metadata } of this.children) metadata.labels = {};
    const child = (kind) => this.children.find((each) => each.kind === kind);
    [this.deployment, this.service, this.configMap, this.role] = [
      "Deployment",
      "Service",
      "ConfigMap",
      "Role",
    ].map(child);
    const { replicas } = this.deployment.spec;
    this.deployment.status = { replicas, readyReplicas: replicas };
    this.pickerPods = Array.from({ length: replicas }, (_, index) => podOf(this.deployment, index));
    this.pickerPod = this.pickerPods[0];
    this.epp.status = nextStatus(
      this.epp,
      { rendered: rendered.value },
      this.deployment,
      new Date(minutesAgo(60)),
    );
    this.report =
      this.vendor === "f5"
        ? { state: "failed", reason: "HTTP 404" }
        : healthyReport(rendered.value.epp.spec, this.serverPods);
    return this;
  }

  add(...objects) {
    this.extras.push(...objects);
    return objects[0];
  }

  addSecret(name, stringData, metadata = {}) {
    return this.add(object("v1", "Secret", name, { metadata, stringData }));
  }

  remove(...objects) {
    for (const each of objects) this.removed.add(each);
  }

  /** No request has come yet. */
  idle() {
    this.report.requests.routed = 0;
    for (const endpoint of this.report.endpoints) Object.assign(endpoint, { running: 0, picks: 0 });
  }

  forbid(...kinds) {
    for (const kind of kinds) this.forbidden.set(kind, `reading ${kind} is forbidden`);
  }

  objects() {
    const applied = [
      this.epp,
      this.pool,
      this.workload,
      this.route,
      this.gateway,
      this.gatewayClass,
      this.cneInstance,
    ];
    const running = [
      this.crd,
      this.poolCrd,
      this.controller,
      ...this.children,
      ...this.pickerPods,
      ...this.serverPods,
    ];
    const all = [...applied, ...(this.source === "cluster" ? running : []), ...this.extras];
    return all.filter((each) => each && !this.removed.has(each));
  }

  inventory() {
    const inventory = inventoryOf(this.source, ALL_KINDS, this.objects());
    for (const [kind, gap] of this.forbidden) inventory.listings[kind] = { items: [], gap };
    for (const kind of this.missingKinds) inventory.listings[kind] = { items: [], kindMissing: true };
    return inventory;
  }

  observations() {
    const read = (what, value) => {
      if (this.forbidden.has(what)) return { state: "unreadable", reason: this.forbidden.get(what) };
      return value?.state ? value : { state: "found", object: value };
    };
    const { secrets, logs, pages, reports } = noObservations();
    const named = secretsOf(new Assembler(this.inventory(), NOW).gather(this.epp));
    if (this.source === "cluster") {
      for (const name of named)
        secrets[`llm/${name}`] = read("Secret", { state: "missing", kindMissing: false });
      for (const pod of this.pickerPods) {
        for (const { name } of [...pod.spec.containers, ...(pod.spec.initContainers ?? [])])
          logs[logKey(pod, name)] = read("log", this.logs[name] ?? "");
        logs[logKey(pod, "epp", true)] = read("log", this.logs.previous ?? "");
        pages[pageKey(pod, 9090)] = read("proxy", this.pickerMetrics);
        reports[keyOf(pod.metadata)] = read("proxy", this.report);
      }
      const port = scrapePortOf({
        server: {},
        ...this.epp.spec,
        engine: this.epp.status?.resolved?.engine ?? "vllm",
      });
      for (const pod of this.serverPods) pages[pageKey(pod, port)] = read("proxy", this.serverMetrics);
    }
    for (const secret of this.objects().filter(({ kind }) => kind === "Secret"))
      secrets[keyOf(secret.metadata)] = read("Secret", factsOfSecret(secret));
    return { secrets, logs, pages, reports, probes: { [keyOf(this.epp.metadata)]: this.probes } };
  }

  gather() {
    return new Assembler(this.inventory(), NOW).gather(this.epp, this.observations());
  }

  /** As the command does it: every F5EPP, and what lies around them. */
  diagnose() {
    const documents = () =>
      this.objects().map((value) => ({ value, locate: () => `${value.kind}.yaml:1:1` }));
    return diagnoseAll(
      ...snapshotsOf(this.source === "files" ? fromManifests(documents()) : this.#evidence()),
    );
  }

  /** What `doctor --bundle` writes. */
  bundle() {
    const evidence = this.#evidence();
    return JSON.stringify(toBundle(evidence, ...snapshotsOf(evidence)));
  }

  diagnoseBundle() {
    return diagnoseAll(...snapshotsOf(fromBundle(JSON.parse(this.bundle()), "bundle.json")));
  }

  #evidence() {
    return { inventory: this.inventory(), observations: this.observations(), now: NOW };
  }
}

function snapshotsOf({ inventory, observations }) {
  const assembler = new Assembler(inventory, NOW);
  const pickers = inventory.listings.F5EPP.items.map((epp) => assembler.gather(epp, observations));
  return [clusterSnapshotOf(assembler), pickers];
}

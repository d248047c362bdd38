import { PORTS, pickerName } from "../../../../cluster/api/names.ts";
import { type PodTemplate, typeMeta } from "../../../../cluster/kube/objects.ts";
import { selectorFor } from "../../../../controller/render/pod.ts";
import { some } from "../../../../core/words.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { NETWORK_POLICY } from "../../../snapshot/kinds.ts";
import { containersOf } from "../../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { readModelServer } from "../../../workload/model-server.ts";
import { type Check, PASS, SKIP, unknown, type Verdict } from "../../check.ts";
import { apply } from "../../shell.ts";
import { isImplementation, poolRoutesOf } from "./gateways.ts";
import { type Flow, judgeFlow, NAMESPACE_LABEL, type Peer } from "./reachability.ts";
import { requestsSeen } from "./traffic.ts";

const NATS_PORT = 4222;

type Pods = Flow["local"] & { spec?: PodTemplate["spec"] };

function pickerPods({ deployment, spec, namespace }: PickerSnapshot): Pods {
  const template = objectOf(deployment)?.spec.template;
  const patched = (spec.podTemplate as PodTemplate | undefined)?.metadata?.labels;
  return {
    namespace,
    labels: template?.metadata?.labels ?? { ...patched, ...selectorFor(spec.poolRef.name) },
    spec: template?.spec,
  };
}

/** One for each workload, or else each pod. */
function serverPods({ workloads, serverPods, namespace }: PickerSnapshot): Pods[] {
  const templates = [
    ...itemsOf(workloads).map(({ template }) => template),
    ...itemsOf(serverPods).flatMap(({ pod, workload }) => (workload ? [] : [pod])),
  ];
  return templates.map(({ metadata, spec }) => ({ namespace, labels: metadata?.labels ?? {}, spec }));
}

/** Istio, kgateway and NGINX run a Gateway's proxies in its namespace. Others may run them anywhere. */
function gatewayPods(snapshot: PickerSnapshot): Peer[] {
  const peers = poolRoutesOf(snapshot)
    .flatMap(({ parents }) => parents)
    .map((parent) =>
      isImplementation(parent, "istio", "kgateway", "nginx")
        ? { namespace: objectOf(parent.gateway)?.metadata.namespace, gateway: parent.ref.name }
        : {},
    );
  return peers.length > 0 ? peers : [{}];
}

function ingressFlow(local: Pods, port: number, remote: Peer): Flow {
  const ports = containersOf(local.spec).flatMap((container) => container.ports ?? []);
  return {
    local,
    remote,
    direction: "ingress",
    port,
    portName: ports.find(({ containerPort }) => containerPort === port)?.name,
  };
}

function judgeFlows(
  snapshot: PickerSnapshot,
  flows: readonly Flow[],
  purpose: string,
  message: string,
): Verdict {
  const { networkPolicies, namespace, spec, source, pool } = snapshot;
  if (networkPolicies.state === "unreadable") return source === "files" ? SKIP : unknown(networkPolicies);
  if (itemsOf(networkPolicies).length === 0) return PASS;
  if (purpose !== "gateway" && serverPods(snapshot).length === 0)
    return unknown("no model server was found to compare with");
  const judged = flows.map((flow) => ({ flow, ...judgeFlow(itemsOf(networkPolicies), flow) }));
  const blocked = judged.filter(({ verdict }) => verdict === "blocked");
  if (!blocked[0])
    return judged.some(({ verdict }) => verdict === "maybe")
      ? unknown("a NetworkPolicy admits only some pods, and doctor cannot tell whether the right ones")
      : PASS;

  // Policies only add up, so a new one opens the way and the user's own stay as they are.
  const picker = selectorFor(spec.poolRef.name);
  const pickerSelector = objectOf(snapshot.deployment)?.spec.selector?.matchLabels ?? picker;
  const selectorOf = (party: Peer): { matchLabels: Record<string, string> | undefined } => ({
    matchLabels:
      party.labels?.app === picker.app ? pickerSelector : objectOf(pool)?.spec.selector.matchLabels,
  });
  const fix = [...Map.groupBy(blocked, ({ flow }) => flow.direction)].map(([direction, group]) => {
    const rules = group.map(({ flow: { remote, port } }) => {
      const peer = remote.labels
        ? { podSelector: selectorOf(remote) }
        : {
            namespaceSelector: remote.namespace
              ? { matchLabels: { [NAMESPACE_LABEL]: remote.namespace } }
              : {},
          };
      return JSON.stringify({ [direction === "ingress" ? "from" : "to"]: [peer], ports: [{ port }] });
    });
    // A policy isolates every pod that it selects, so this one keeps to those that are isolated already.
    const isolated = group[0]?.by[0]?.spec?.podSelector;
    const { matchLabels } = selectorOf(group[0]?.flow.local ?? {});
    return apply({
      ...typeMeta(NETWORK_POLICY),
      metadata: { name: `${pickerName(spec.poolRef.name)}-${purpose}-${direction}`, namespace },
      spec: {
        podSelector: { ...isolated, matchLabels: { ...matchLabels, ...isolated?.matchLabels } },
        policyTypes: [direction === "ingress" ? "Ingress" : "Egress"],
        [direction]: [...new Set(rules)].map((rule) => JSON.parse(rule)),
      },
    });
  });
  const evidence = blocked.map(
    ({ flow, by }) =>
      `${flow.direction} is limited by ${some(by.map(({ metadata }) => metadata.name))}, and no rule allows this on port ${flow.port}`,
  );
  // The policy that allows it may be in other files.
  return {
    object: blocked[0].by[0],
    severity: source === "files" ? "warning" : "error",
    message,
    evidence: [...new Set(evidence)],
    fix,
  };
}

export const gatewayReachesPicker: Check = {
  code: "EPP240",
  severity: "error",
  claim: "NetworkPolicies let gateways reach the picker",
  explanation:
    "A policy isolates the picker's pods, and no rule could admit the gateway on port 9002. The kubelet's probes are exempt, so the picker stays ready. Which pods are the gateway's is not known, so a rule that might admit them leaves this not checked until the picker has seen a request.",
  run(snapshot) {
    const flows = gatewayPods(snapshot).map((gateway) =>
      ingressFlow(pickerPods(snapshot), PORTS.extProc, gateway),
    );
    const verdict = judgeFlows(snapshot, flows, "gateway", "A NetworkPolicy keeps gateways from the picker");
    return adjustForTraffic(verdict, Boolean(requestsSeen(snapshot)));
  },
};

export const pickerReachesServers: Check = {
  code: "EPP241",
  severity: "error",
  claim: "NetworkPolicies let the picker reach metrics and cache events",
  explanation:
    "The picker connects to each model server for its metrics and, under vLLM and SGLang, its cache events; under Dynamo it connects to NATS. When a policy stops that, it stays ready and routes blind. Policies in NATS's own namespace are not read.",
  run(snapshot) {
    const { spec, report } = snapshot;
    const picker = pickerPods(snapshot);
    const { endpoints = [], events } = objectOf(report) ?? {};
    // Connections that are seen to work are not checked: the cluster may not enforce policies at all.
    const scrapes =
      endpoints.length > 0 && endpoints.every(({ scrape }) => !scrape.trouble && scrape.ageMs !== undefined);
    const hears = events !== undefined && events.state !== "connecting";
    const flows = serverPods(snapshot).flatMap((server) => {
      const published =
        spec.engine === "dynamo" || hears || !server.spec
          ? undefined
          : readModelServer(server.spec)?.events.value;
      const ports = [
        ...(scrapes ? [] : [snapshot.scrapePort]),
        ...(published?.state === "listening" ? [published.port] : []),
      ];
      return ports
        .map((port) => ingressFlow(server, port, picker))
        .flatMap((flow): Flow[] => [flow, { ...flow, direction: "egress", local: picker, remote: server }]);
    });
    if (spec.natsURL && !hears)
      flows.push({
        local: picker,
        remote: {},
        direction: "egress",
        port: Number(URL.parse(spec.natsURL)?.port) || NATS_PORT,
      });
    return judgeFlows(
      snapshot,
      flows,
      "scrape",
      "A NetworkPolicy keeps the picker from metrics or cache events, so it routes blind",
    );
  },
};

export const gatewayReachesServers: Check = {
  code: "EPP242",
  severity: "error",
  claim: "NetworkPolicies let gateways reach the model servers",
  explanation:
    "The picker only names a pod: the gateway itself sends the request there, to the pool's target port. A policy that admits only the picker leaves every request to time out.",
  run(snapshot) {
    const { pool, report } = snapshot;
    if (pool.state !== "found") return unknown(pool);
    const flows = serverPods(snapshot).flatMap((server) =>
      gatewayPods(snapshot).flatMap((gateway) =>
        pool.object.spec.targetPorts.map(({ number }) => ingressFlow(server, number, gateway)),
      ),
    );
    const verdict = judgeFlows(
      snapshot,
      flows,
      "requests",
      "A NetworkPolicy keeps gateways from the model servers",
    );
    return adjustForTraffic(
      verdict,
      Boolean(objectOf(report)?.endpoints.some(({ running, picks }) => running && picks)),
    );
  },
};

/** Once requests have got through, an unknown verdict passes and a blocking policy is only a warning. */
function adjustForTraffic(verdict: Verdict, hasWorked: boolean): Verdict {
  if (!hasWorked || typeof verdict === "string") return verdict;
  if ("unknown" in verdict) return PASS;
  return {
    ...verdict,
    severity: "warning",
    cause:
      "requests have got through, so they came through another Gateway, the policy is newer than they are, or the cluster does not enforce it",
  } as Verdict;
}

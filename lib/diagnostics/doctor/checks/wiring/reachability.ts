// What NetworkPolicies say about a connection, where not everything about its two ends is known.
import { type LabelSelector, type Labels, selects } from "../../../../core/labels.ts";
import type { NetworkPolicy, PolicyPeer, PolicyRule } from "../../../snapshot/kinds.ts";
import { GATEWAY_NAME } from "./picker-policy.ts";

export const NAMESPACE_LABEL = "kubernetes.io/metadata.name";

/** Whatever is left out is not known. */
export interface Peer {
  namespace?: string;
  labels?: Labels;
  /** The Gateway whose proxies these are, which one of their labels names. */
  gateway?: string;
}

export interface Flow {
  /** The pods that the policies govern. */
  local: { namespace: string; labels: Labels };
  remote: Peer;
  direction: "ingress" | "egress";
  port: number;
  /** The port's name in the pod that listens, if it has one. */
  portName?: string;
}

/** `maybe` is a rule that could admit the other end. `by` are the policies that isolate the local one. */
export function judgeFlow(
  policies: readonly NetworkPolicy[],
  flow: Flow,
): { verdict: "open" | "maybe" | "blocked"; by: NetworkPolicy[] } {
  const { local, direction } = flow;
  const by = policies.filter(({ spec = {} }) => {
    const types = spec.policyTypes ?? ["Ingress", ...(spec.egress?.length ? ["Egress"] : [])];
    return (
      types.some((type) => type.toLowerCase() === direction) && selects(spec.podSelector ?? {}, local.labels)
    );
  });
  const answers = by
    .flatMap(({ spec }) => spec?.[direction] ?? [])
    .filter((rule) => opensPort(rule, flow))
    .flatMap((rule) => {
      const peers = rule.from ?? rule.to ?? [];
      return peers.length === 0 ? [true] : peers.map((peer) => admits(peer, flow));
    });
  const isOpen = by.length === 0 || answers.includes(true);
  return { verdict: isOpen ? "open" : answers.includes(undefined) ? "maybe" : "blocked", by };
}

function opensPort({ ports = [] }: PolicyRule, { port: wanted, portName }: Flow): boolean {
  return (
    ports.length === 0 ||
    ports.some(({ protocol = "TCP", port, endPort }) => {
      if (protocol !== "TCP" || port === undefined) return protocol === "TCP";
      return typeof port === "string" ? port === portName : port <= wanted && wanted <= (endPort ?? port);
    })
  );
}

/** Undefined when that depends on what is not known. */
function admits(
  { ipBlock, namespaceSelector, podSelector = {} }: PolicyPeer,
  { local, remote }: Flow,
): boolean | undefined {
  if (ipBlock) return undefined;
  const namespace = namespaceSelector ?? { matchLabels: { [NAMESPACE_LABEL]: local.namespace } };
  const isByName = keysOf(namespace).every((key) => key === NAMESPACE_LABEL);
  const answers = [
    matches(namespace, isByName && remote.namespace ? { [NAMESPACE_LABEL]: remote.namespace } : undefined),
    remote.gateway
      ? matchesGateway(podSelector, remote.gateway, local.labels)
      : matches(podSelector, remote.labels),
  ];
  return answers.includes(false) ? false : answers.includes(undefined) ? undefined : true;
}

function matches(selector: LabelSelector, labels: Labels | undefined): boolean | undefined {
  return keysOf(selector).length === 0 || (labels && selects(selector, labels));
}

/** A selector of the local pods' own `app` is meant for their replicas. */
function matchesGateway(selector: LabelSelector, gateway: string, own: Labels): boolean | undefined {
  if (own.app && selector.matchLabels?.app === own.app) return false;
  const isByName = keysOf(selector).every((key) => key === GATEWAY_NAME);
  return matches(selector, isByName ? { [GATEWAY_NAME]: gateway } : undefined);
}

function keysOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string[] {
  return [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
}

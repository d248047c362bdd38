import type { InferencePool } from "../../cluster/api/kinds.ts";
import { isTrue, type Pod } from "../../cluster/kube/objects.ts";
import { joinAddress } from "../../core/address.ts";
import type { EndpointSpec } from "./endpoint.ts";

const ACTIVE_PORTS = "inference.networking.k8s.io/active-ports";

/** One endpoint for each target port of each pod that is Ready and not terminating. */
export function poolEndpoints(
  pool: InferencePool,
  pods: readonly Pod[],
  metricsPort?: number,
): EndpointSpec[] {
  const ports = pool.spec.targetPorts.map(({ number }) => number);
  return pods.flatMap(({ metadata, status }) => {
    const ip = status?.podIP;
    if (!ip || metadata.deletionTimestamp || !isTrue(status.conditions, "Ready")) return [];
    const active = metadata.annotations?.[ACTIVE_PORTS]?.split(",").map(Number);
    return ports.flatMap((port, rank): EndpointSpec[] => {
      if (active && !active.includes(port)) return [];
      const endpoint = { address: joinAddress(ip, port), podName: metadata.name, labels: metadata.labels };
      // Several ports are several engines in one pod, and each has its own metrics.
      return ports.length === 1
        ? [{ ...endpoint, name: metadata.name, metricsPort }]
        : [{ ...endpoint, name: `${metadata.name}-rank-${rank}`, rank }];
    });
  });
}

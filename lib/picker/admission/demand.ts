import { roleOf } from "../engines/roles.ts";
import type { Endpoint } from "../scheduler/plugin.ts";

/** A pool that has had a request this recently needs a pod. Longer than a scrape interval, so that none misses it. */
const RECENT_MS = 60_000;
/** The demand of a pool that is in use, however lightly. Under any usual target it comes to one pod. */
const LEAST_DEMAND = 0.1;

export interface PoolUse {
  /** Without those that are ejected. */
  endpoints: readonly Endpoint[];
  saturation(endpoints: readonly Endpoint[]): number;
  /** Requests that wait in the picker. */
  queued: number;
  /** Since the latest inference request, whether it was routed, queued or refused. */
  idleMs: number;
}

/**
 * How many saturated endpoints the pool's work would fill, for each role. It is undefined where the
 * load is unknown, because an autoscaler would take 0 for a reason to remove the pods of a busy pool.
 */
export function demandByRole({
  endpoints,
  saturation,
  queued,
  idleMs,
}: PoolUse): Map<string, number | undefined> {
  const least = queued > 0 || idleMs < RECENT_MS ? LEAST_DEMAND : 0;
  if (endpoints.length === 0) return new Map([["", least]]);
  const requestsAt = (among: readonly Endpoint[]): number =>
    among.reduce((sum, { inFlight, unaccounted }) => sum + inFlight + unaccounted, 0);
  // Flow control holds the engines at saturation, so the excess shows only in its queue.
  const backlog = 1 + queued / Math.max(endpoints.length, requestsAt(endpoints));

  const roles = Map.groupBy(endpoints, ({ labels }) => roleOf(labels).label ?? "");
  return new Map(
    roles.entries().map(([role, members]) => {
      const filled = members.length * saturation(members) * backlog;
      const floor = requestsAt(members) > 0 ? LEAST_DEMAND : least;
      const isUnknown = filled === 0 && members.every(({ load }) => !load);
      return [role, isUnknown ? undefined : Math.max(floor, filled)];
    }),
  );
}

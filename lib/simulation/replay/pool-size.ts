import { fullSpeed, sustained } from "./capacity.ts";
import { type FleetPattern, fleetOf } from "./fleet.ts";
import type { CreatePolicy } from "./policies.ts";
import type { Scenario } from "./replay.ts";
import type { Objectives, Served } from "./results.ts";
import { fewestPods } from "./speed-search.ts";

export const MAX_PODS = 1000;
/** How far above its first guess the search looks. By then each request has a pod nearly to itself. */
const RANGE = 16;
const LEAST_LIMIT = 64;

/** The fewest pods that sustain the load, with their requests. If none do, the most that were tried. */
export function podsNeeded(
  load: Omit<Scenario, "fleet">,
  pattern: FleetPattern,
  policy: CreatePolicy,
  objectives: Objectives,
): { pods: number; served: Served[] | undefined } {
  const most = Math.min(MAX_PODS, load.trace.arrivals.length);
  const perPod = 0.7 * fullSpeed({ trace: load.trace, fleet: fleetOf(pattern, 1) });
  const guess = Math.min(Math.ceil(load.speed / perPod), most);
  const limit = Math.min(most, Math.max(LEAST_LIMIT, RANGE * guess));
  const found = fewestPods(guess, limit, (pods) =>
    sustained({ ...load, fleet: fleetOf(pattern, pods) }, policy, objectives),
  );
  return { pods: found?.pods ?? limit, served: found?.result };
}

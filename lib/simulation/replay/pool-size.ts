import { fullSpeed, sustained } from "./capacity.ts";
import { type FleetPattern, fleetOf } from "./fleet.ts";
import type { CreatePolicy } from "./policies.ts";
import type { Scenario } from "./replay.ts";
import type { Objectives, Served } from "./results.ts";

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
  let best: { pods: number; served: Served[] } | undefined;
  let tooFew = 0;
  for (let pods = guess, stride = 1.15; ; stride = Math.min(2, stride ** 2)) {
    const served = sustained({ ...load, fleet: fleetOf(pattern, pods) }, policy, objectives);
    if (served) best = { pods, served };
    else tooFew = pods;
    if (best?.pods === tooFew + 1) return best;
    if (tooFew === limit) return { pods, served };
    if (!best) pods = Math.min(limit, Math.ceil(pods * stride));
    else pods = tooFew > 0 ? (tooFew + best.pods) >> 1 : Math.max(1, Math.floor(pods / stride));
  }
}

import { percentile } from "../../../core/percentile.ts";
import { roleOf } from "../../engines/roles.ts";
import { MIN_SAMPLES } from "../../scheduler/believed-speed.ts";
import type { EngineSpeed } from "../../scheduler/engine-speed.ts";
import type { TrackedEndpoint } from "../endpoint.ts";

/**
 * How many times as long each endpoint takes over the same work as the median one of its role and model. Raw times cannot
 * tell, because routing evens them out, and long prompts lengthen them. Endpoints with too little to compare are left out.
 */
export function slownesses(endpoints: readonly TrackedEndpoint[]): Map<TrackedEndpoint, number> {
  const measured = endpoints.filter(({ speed }) => speed.samples >= MIN_SAMPLES);
  const groups = Map.groupBy(measured, ({ labels, modelName }) => `${roleOf(labels).label} ${modelName}`);
  return new Map(
    groups.values().flatMap((peers) => {
      if (peers.length < 2) return [];
      const usual = medianOf(peers.map(({ speed }) => speed));
      return peers.map((peer): [TrackedEndpoint, number] => [peer, compare(peer.speed, usual)]);
    }),
  );
}

/** Of two in the middle, the faster. */
function medianOf(speeds: readonly EngineSpeed[]): EngineSpeed {
  const slowness = speeds.map((speed) => speed.measuredAgainst(speeds[0] as EngineSpeed));
  return speeds[slowness.indexOf(percentile(slowness, 50))] as EngineSpeed;
}

/** A learned speed may be wrong about work that it has not seen, so only what both engines' work shows counts. */
function compare(speed: EngineSpeed, other: EngineSpeed): number {
  return percentile([1, speed.measuredAgainst(other), 1 / other.measuredAgainst(speed)], 50);
}

import type { PrefixMatch } from "../cache/prefix-index.ts";
import type { Request } from "../scheduler/plugin.ts";
import type { Place } from "../scheduler/prefill-queue.ts";
import { type Profiles, type Scheduled, schedule } from "../scheduler/schedule.ts";
import type { TrackedEndpoint } from "./endpoint.ts";

/** A request on its way. It has no clock, so a replay can run it in virtual time. */
export interface Flight extends Scheduled<TrackedEndpoint> {
  /** What the endpoint that computes the prompt was believed to hold of it. */
  cachedTokens: number;
  firstByte(at: number): void;
  land(at: number): void;
}

/** Schedules a request, and counts it at its endpoints before any scrape or event can show it there. */
export function dispatch(
  profiles: Profiles,
  request: Request & { prefix: PrefixMatch | undefined },
  endpoints: readonly TrackedEndpoint[],
): Flight | undefined {
  const scheduled = schedule(profiles, request, endpoints);
  if (!scheduled) return undefined;
  const { prefix } = request;
  const tokens = prefix?.promptTokens ?? 0;
  const destination = scheduled.destination.winner;
  const computing = scheduled.stages.prefill?.winner ?? destination;
  // Their part is over when the response begins.
  const helpers = Object.values(scheduled.stages).map(({ winner }) => winner);

  const cachedTokens = prefix?.cachedTokens(computing) ?? 0;
  computing.hits.promptTokens += tokens;
  computing.hits.cachedTokens += cachedTokens;
  prefix?.sentTo(destination);
  if (computing !== destination) prefix?.sentTo(computing);

  let place: Place | undefined = computing.prefill.join(
    tokens - cachedTokens,
    request.at,
    request.isStreamed,
  );

  function count(endpoint: TrackedEndpoint, change: 1 | -1): void {
    endpoint.inFlight += change;
    endpoint.inFlightTokens += change * tokens;
  }
  function releaseHelpers(): void {
    for (const helper of helpers.splice(0)) count(helper, -1);
  }
  for (const endpoint of [destination, ...helpers]) {
    endpoint.picks++;
    count(endpoint, 1);
  }

  return {
    ...scheduled,
    cachedTokens,
    firstByte(at) {
      if (place) computing.prefill.finish(place, at);
      place = undefined;
      releaseHelpers();
    },
    land(at) {
      if (place) computing.prefill.leave(place, at);
      releaseHelpers();
      count(destination, -1);
    },
  };
}

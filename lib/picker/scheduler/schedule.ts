import type { Endpoint, PluginWith, Score, ScoredRequest, Stage } from "./plugin.ts";

export interface Profile {
  name: string;
  filters: readonly { name: string; filter: PluginWith<"filter">["filter"] }[];
  scorers: readonly { name: string; weight: number; score: Score }[];
  pick: PluginWith<"pick">["pick"];
  observers: readonly PluginWith<"picked">["picked"][];
}

export interface Profiles {
  main: Profile;
  stages: readonly { stage: Stage; profile: Profile; splits: PluginWith<"splits">["splits"] }[];
  /** Where a request's header names the profile that runs in place of `main`. */
  byHeader?: { header: string; profiles: ReadonlyMap<string, Profile> };
  requestHeaders?: readonly PluginWith<"requestHeaders">["requestHeaders"][];
}

/** One scorer's result: a score for each candidate, or why it gave none. */
export type Vote = { scorer: string; weight: number } & ({ scores: number[] } | { abstained: string });

/** Why a request went where it did. */
export interface Decision {
  /** The addresses that were scored. `totals` and each vote's `scores` are in this order. */
  candidates: string[];
  totals: number[];
  votes: Vote[];
  excluded: { address: string; filter: string }[];
}

/** Endpoints to keep a request away from, under any profile. It gives way where it would leave none. */
export interface Exclusion<E> {
  /** Stands in a decision where a filter's name would. */
  name: string;
  excludes(endpoint: E): boolean;
  /** Rather than give a stage to an excluded endpoint, the destination does that work itself. */
  skipsStage?: boolean;
}

/** What one profile chose. */
export interface Choice<E> {
  profile: string;
  winner: E;
  fallbacks: E[];
  candidates: readonly E[];
  decision: Decision;
}

export interface Scheduled<E> {
  destination: Choice<E>;
  stages: Partial<Record<Stage, Choice<E>>>;
  requestHeaders: Record<string, string>;
  responseHeaders: Record<string, string>;
}

/** Picks a destination, and an endpoint for each stage that is better done elsewhere. Undefined if none is eligible.
 * Give the weightiest exclusion first. */
export function schedule<E extends Endpoint>(
  profiles: Profiles,
  request: ScoredRequest,
  endpoints: readonly E[],
  exclusions: readonly Exclusion<E>[] = [],
): Scheduled<E> | undefined {
  const { stages, requestHeaders = [] } = profiles;
  const main = mainProfile(profiles, request);
  const destination = main && choose(main, request, endpoints, exclusions);
  if (!destination) return undefined;

  const scheduled: Scheduled<E> = { destination, stages: {}, requestHeaders: {}, responseHeaders: {} };
  for (const { stage, profile, splits } of stages) {
    const choice = splits(request, destination.winner)
      ? choose(profile, request, endpoints, exclusions)
      : undefined;
    // With no endpoint for the stage, or none but itself, the destination does the work.
    if (!choice || choice.winner === destination.winner) continue;
    if (exclusions.some(({ skipsStage, excludes }) => skipsStage && excludes(choice.winner))) continue;
    scheduled.stages[stage] = choice;
    for (const observe of profile.observers) observe(request, choice.winner);
  }
  for (const observe of main.observers)
    Object.assign(scheduled.responseHeaders, observe(request, destination.winner));
  for (const headersFor of requestHeaders) {
    const computing = (scheduled.stages.prefill ?? destination).winner;
    const peers = endpoints.filter(
      (each) => each !== computing && !exclusions.some(({ excludes }) => excludes(each)),
    );
    Object.assign(scheduled.requestHeaders, headersFor(request, computing, peers));
  }
  return scheduled;
}

/** Undefined if the request names a profile that does not exist. */
function mainProfile({ main, byHeader }: Profiles, { headers }: ScoredRequest): Profile | undefined {
  const name = byHeader && headers[byHeader.header]?.trim();
  return name ? byHeader?.profiles.get(name) : main;
}

type Narrowed<E> = { candidates: readonly E[]; excluded: Decision["excluded"] };

function narrow<E extends Endpoint>(from: Narrowed<E>, kept: readonly E[], filter: string): Narrowed<E> {
  if (kept.length === from.candidates.length) return from;
  const dropped = [...new Set(from.candidates).difference(new Set(kept))];
  return {
    candidates: kept,
    excluded: [...from.excluded, ...dropped.map(({ address }) => ({ address, filter }))],
  };
}

/** Exclusions go before the profile's filters, which would otherwise prefer a pod that is idle because it fails. */
function eligible<E extends Endpoint>(
  { filters }: Profile,
  request: ScoredRequest,
  endpoints: readonly E[],
  exclusions: readonly Exclusion<E>[],
): Narrowed<E> {
  const filtered = (from: Narrowed<E>): Narrowed<E> =>
    filters.reduce((left, { name, filter }) => narrow(left, filter(request, left.candidates), name), from);
  let allowed: Narrowed<E> = { candidates: endpoints, excluded: [] };
  for (const { name, excludes } of exclusions) {
    const kept = allowed.candidates.filter((endpoint) => !excludes(endpoint));
    const fewer = narrow(allowed, kept, name);
    if (fewer !== allowed && filtered(fewer).candidates.length > 0) allowed = fewer;
  }
  return filtered(allowed);
}

/** Filters, scores and picks. */
function choose<E extends Endpoint>(
  profile: Profile,
  request: ScoredRequest,
  endpoints: readonly E[],
  exclusions: readonly Exclusion<E>[],
): Choice<E> | undefined {
  const { candidates, excluded } = eligible(profile, request, endpoints, exclusions);
  if (candidates.length === 0) return undefined;

  const totals = candidates.map(() => 0);
  const votes = profile.scorers.map(({ name, weight, score }): Vote => {
    const answer = score(request, candidates);
    if (!Array.isArray(answer)) return { scorer: name, weight, abstained: answer.abstained };
    const scores = totals.map((total, index) => {
      const clamped = clamp(answer[index] as number);
      totals[index] = total + weight * clamped;
      return clamped;
    });
    return { scorer: name, weight, scores };
  });

  const [winner, ...fallbacks] = profile.pick(totals, profile.name).map((index) => candidates[index] as E);
  const decision = { candidates: candidates.map(({ address }) => address), totals, votes, excluded };
  return { profile: profile.name, winner: winner as E, fallbacks, candidates, decision };
}

/** NaN counts as 0, or one bad score would leave no highest total. */
function clamp(score: number): number {
  return score > 0 ? Math.min(score, 1) : 0;
}

import type { Able, Endpoint, Request, Score, Stage } from "./plugin.ts";

export interface Profile {
  name: string;
  filters: readonly { name: string; filter: Able<"filter">["filter"] }[];
  scorers: readonly { name: string; weight: number; score: Score }[];
  pick: Able<"pick">["pick"];
  observers: readonly Able<"picked">["picked"][];
}

export interface Profiles {
  main: Profile;
  stages: readonly { stage: Stage; profile: Profile; splits: Able<"splits">["splits"] }[];
}

/** One scorer's say: a score for each candidate, or why it gave none. */
export type Vote = { scorer: string; weight: number } & ({ scores: number[] } | { abstained: string });

/** Why a request went where it did. */
export interface Decision {
  /** The addresses that were scored. `totals` and each vote's `scores` are in this order. */
  candidates: string[];
  totals: number[];
  votes: Vote[];
  excluded: { address: string; filter: string }[];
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
  responseHeaders: Record<string, string>;
}

/** Picks a destination, and an endpoint for each stage that is better done elsewhere. Undefined if none is eligible. */
export function schedule<E extends Endpoint>(
  { main, stages }: Profiles,
  request: Request,
  endpoints: readonly E[],
): Scheduled<E> | undefined {
  const destination = choose(main, request, endpoints);
  if (!destination) return undefined;

  const scheduled: Scheduled<E> = { destination, stages: {}, responseHeaders: {} };
  for (const { stage, profile, splits } of stages) {
    const choice = splits(request, destination.winner) ? choose(profile, request, endpoints) : undefined;
    // With no endpoint for the stage, or none but itself, the destination does the work.
    if (!choice || choice.winner === destination.winner) continue;
    scheduled.stages[stage] = choice;
    for (const observe of profile.observers) observe(request, choice.winner);
  }
  for (const observe of main.observers)
    Object.assign(scheduled.responseHeaders, observe(request, destination.winner));
  return scheduled;
}

/** Filters, scores and picks. */
function choose<E extends Endpoint>(
  profile: Profile,
  request: Request,
  endpoints: readonly E[],
): Choice<E> | undefined {
  const excluded: Decision["excluded"] = [];
  let candidates = endpoints;
  for (const { name, filter } of profile.filters) {
    const kept = filter(request, candidates);
    if (kept.length < candidates.length) {
      for (const { address } of new Set(candidates).difference(new Set(kept)))
        excluded.push({ address, filter: name });
    }
    candidates = kept;
  }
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

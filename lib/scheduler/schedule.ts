import type { Endpoint, Filter, Picker, Request, Scorer } from "./plugin.ts";

export interface Profile {
  filters: readonly { name: string; filter: Filter }[];
  scorers: readonly { name: string; weight: number; scorer: Scorer }[];
  picker: Picker;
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

/** Filters, scores and picks. There is no winner only when no endpoint is left. */
export function schedule<E extends Endpoint>(
  profile: Profile,
  request: Request,
  endpoints: readonly E[],
): { winner: E; decision: Decision } | undefined {
  const excluded: Decision["excluded"] = [];
  let candidates = endpoints;
  for (const { name, filter } of profile.filters) {
    const kept = filter.filter(request, candidates);
    if (kept.length < candidates.length) {
      for (const { address } of new Set(candidates).difference(new Set(kept)))
        excluded.push({ address, filter: name });
    }
    candidates = kept;
  }
  if (candidates.length === 0) return undefined;

  const votes = profile.scorers.map(({ name, weight, scorer }): Vote => {
    const answer = scorer.score(request, candidates);
    return Array.isArray(answer)
      ? { scorer: name, weight, scores: answer.map(clamp) }
      : { scorer: name, weight, abstained: answer.abstained };
  });
  const totals = candidates.map((_, index) =>
    votes.reduce(
      (total, vote) => total + ("scores" in vote ? vote.weight * (vote.scores[index] ?? 0) : 0),
      0,
    ),
  );

  const winner = candidates[profile.picker.pick(totals)] as E;
  for (const { scorer } of profile.scorers) scorer.picked?.(request, winner);
  return {
    winner,
    decision: { candidates: candidates.map(({ address }) => address), totals, votes, excluded },
  };
}

/** NaN counts as 0, or one bad score would leave no highest total. */
function clamp(score: number): number {
  return score > 0 ? Math.min(score, 1) : 0;
}

/** One data-parallel rank, as a place for one prompt. */
export interface RankState {
  cachedTokens: number;
  /** Running and waiting. */
  requests: number;
  /** Requests in flight there that begin with the same cached text. */
  sharers: number;
  pickedAt: number;
}

/** Ranks differ by this many requests by chance. */
const TOLERATED_REQUESTS = 2;
/** What a request of imbalance beyond that is worth in prefill. Higher evens the ranks sooner, and recomputes more. */
const TOKENS_PER_REQUEST = 1000;

/**
 * A long conversation stays on its rank. A prefix that many requests share spreads to idler ranks, because
 * all of them gain from the one copy. Among equals the idlest wins, and then the one that was picked longest ago.
 */
export function chooseRank<State extends RankState>(states: readonly State[]): State {
  const holder = states.reduce((best, each) => (each.cachedTokens > best.cachedTokens ? each : best));
  const fewest = Math.min(...states.map(({ requests }) => requests));
  const cost = ({ cachedTokens, requests }: State): number =>
    TOKENS_PER_REQUEST * Math.max(0, requests - fewest - TOLERATED_REQUESTS) +
    (holder.cachedTokens - cachedTokens) / (1 + holder.sharers);
  return states.reduce((best, each) =>
    (cost(each) - cost(best) || each.requests - best.requests || each.pickedAt - best.pickedAt) < 0
      ? each
      : best,
  );
}

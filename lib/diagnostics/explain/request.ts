import type { DecisionReport } from "../../picker/report/report.ts";

type Run = DecisionReport["runs"][number];

export interface RankedEndpoint {
  name: string;
  address: string;
  /** The weighted sum of `scores`. */
  total: number;
  /** By scorer, from 0 to 1. One that abstained is absent. */
  scores: Record<string, number>;
}

export interface RankedRun {
  profile: string;
  winner: string;
  runnerUp?: string;
  /** The winner's total less the runner-up's. A picker that draws at random can make it negative. */
  margin?: number;
  /** The scorer that gave the winner most of its lead. */
  decidedBy?: string;
  scorers: { name: string; weight: number; abstained?: string }[];
  /** The winner, and then the rest from the best down. */
  endpoints: RankedEndpoint[];
  excluded: Run["excluded"];
}

export interface RequestExplanation extends Omit<DecisionReport, "runs"> {
  /** The picker pod that decided. */
  pickerPod: string;
  verdict: string;
  runs: RankedRun[];
}

/** Totals closer than this differ by rounding alone. */
const TIE = 1e-9;

export function explainRequest(decision: DecisionReport, pickerPod: string): RequestExplanation {
  const runs = decision.runs.map(rank);
  return { ...decision, pickerPod, verdict: verdictOf(decision, runs), runs };
}

function rank({ profile, winner: chosen, candidates, names, totals, votes, excluded }: Run): RankedRun {
  const endpoints = candidates
    .map((address, index) => ({
      name: names[index] ?? address,
      address,
      total: totals[index] ?? 0,
      scores: Object.fromEntries(
        votes.flatMap(({ scorer, scores }) => (scores ? [[scorer, scores[index] ?? 0]] : [])),
      ),
    }))
    .sort((a, b) => Number(b.address === chosen) - Number(a.address === chosen) || b.total - a.total);
  const scorers = votes.map(({ scorer, weight, abstained }) => ({ name: scorer, weight, abstained }));
  const [winner, runnerUp] = endpoints;
  const contest = winner && runnerUp && compare(winner, runnerUp, scorers);
  return { profile, winner: winner?.name ?? chosen, ...contest, scorers, endpoints, excluded };
}

function compare(
  winner: RankedEndpoint,
  runnerUp: RankedEndpoint,
  scorers: RankedRun["scorers"],
): Pick<RankedRun, "runnerUp" | "margin" | "decidedBy"> {
  const lead = ({ name, weight }: RankedRun["scorers"][number]): number =>
    weight * ((winner.scores[name] ?? 0) - (runnerUp.scores[name] ?? 0));
  const difference = winner.total - runnerUp.total;
  const margin = Math.abs(difference) < TIE ? 0 : difference;
  const decidedBy = margin > 0 ? scorers.toSorted((a, b) => lead(b) - lead(a))[0]?.name : undefined;
  return { runnerUp: runnerUp.name, margin, decidedBy };
}

function verdictOf({ id, refused }: DecisionReport, [run, prefill]: RankedRun[]): string {
  if (refused) return `Request ${id} was refused with ${refused.status} ${refused.code}: ${refused.message}.`;
  if (!run) return `Request ${id} has no recorded scores.`;
  return `Request ${id} went to ${run.winner}, ${reasonOf(run)}.${prefill ? ` ${prefill.winner} did its prefill.` : ""}`;
}

function reasonOf({ runnerUp, margin = 0, decidedBy }: RankedRun): string {
  if (!runnerUp) return "the only candidate";
  if (margin === 0) return `which tied with ${runnerUp}`;
  const by = Math.abs(margin).toPrecision(2);
  if (margin < 0) return `which the profile's picker chose although ${runnerUp} scored ${by} more`;
  return `${by} ahead of ${runnerUp}${decidedBy ? `, mostly on ${decidedBy}` : ""}`;
}

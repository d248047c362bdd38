import { percent } from "../../core/words.ts";
import type { RankedRun, RequestExplanation } from "../../diagnostics/explain/request.ts";
import { clock, milliseconds, podName, ratio } from "./figures.ts";
import { aligned, type Cell, truncate, wrap } from "./layout.ts";
import { accent, bad, bold, dim, good, type Line, warn } from "./style.ts";

const LEVELS = { events: "cache events", tokens: "tokens alone", bytes: "the prompt's bytes" };

export function requestLines(request: RequestExplanation, width: number): Line[] {
  const { verdict, runs, refused } = request;
  return [
    ...wrap([refused ? bad(verdict) : bold(verdict)], width),
    ...runs.flatMap((run) => [[], ...runLines(run, runs.length > 1, width)]),
    [],
    ...aligned(factsOf(request), width),
  ];
}

function factsOf({
  time,
  pickerPod,
  model,
  targetModel,
  priority,
  rank,
  prefix,
  outcome,
}: RequestExplanation): Cell[][] {
  const facts: Cell[][] = [
    [dim("decided"), `${time} by ${pickerPod}`],
    [dim("model"), `${model || "none"}${targetModel === model ? "" : `, rewritten to ${targetModel}`}`],
    [dim("priority"), String(priority)],
  ];
  if (rank !== undefined) facts.push([dim("rank"), String(rank)]);
  if (prefix) {
    const { cachedTokens, promptTokens, level } = prefix;
    facts.push([dim("cached"), `${cachedTokens} of ${promptTokens} prompt tokens, by ${LEVELS[level]}`]);
  }
  if (!outcome) return facts;
  const { result, status, durationMs, ttftMs, servedBy, promptTokens, cachedTokens } = outcome;
  const how = [
    `${result}${status ? ` (${status})` : ""} after ${milliseconds(durationMs)}`,
    ttftMs !== undefined && `first token at ${milliseconds(ttftMs)}`,
    servedBy && `served by the fallback ${servedBy}`,
  ];
  facts.push([dim("outcome"), how.filter(Boolean).join(", ")]);
  if (promptTokens === undefined) return facts;
  const cached = cachedTokens === undefined ? "" : `, ${cachedTokens} of them cached`;
  return [...facts, [dim("engine"), `counted ${promptTokens} prompt tokens${cached}`]];
}

function runLines(run: RankedRun, named: boolean, width: number): Line[] {
  const { scorers, endpoints, excluded } = run;
  const headings = scorers.map(({ name }) => name.replace(/-scorer$/, "").toUpperCase());
  const longest = Math.max(...endpoints.map(({ name }) => name.length));
  const nameWidth = Math.min(longest, Math.max(12, Math.floor(width / 4)));
  const headingWidth = widestFitting(headings, width - nameWidth - "  TOTAL  runner-up".length);

  const rows = endpoints.map(({ name, total, scores }, rank): Cell[] => {
    const stress = rank === 0 ? good : String;
    const cells = scorers.map(({ name: scorer }) => {
      const score = scores[scorer]?.toFixed(2) ?? "-";
      return rank === 0 && scorer === run.decidedBy ? good(score) : score;
    });
    const place = [good("winner"), accent("runner-up")][rank] ?? "";
    return [stress(podName(name, nameWidth)), ...cells, stress(total.toFixed(3)), place];
  });
  const grid = aligned([
    [dim("POD"), ...headings.map((heading) => truncate(dim(heading), headingWidth)), dim("TOTAL"), ""],
    [dim("weight"), ...scorers.map(({ weight }) => dim(`×${Number(weight.toPrecision(3))}`)), ""],
    ...rows,
  ]);
  const notes = [
    ...scorers.flatMap(({ name, abstained }) => (abstained ? `${name} abstained: ${abstained}` : [])),
    ...[...Map.groupBy(excluded, ({ filter }) => filter)].map(
      ([filter, dropped]) => `${filter} left out ${dropped.map(({ address }) => address).join(", ")}`,
    ),
  ];
  return [
    ...(named ? [[bold(`Profile ${run.profile}`)]] : []),
    ...grid,
    ...notes.flatMap((note) => wrap([warn(note)], width, "  ")),
  ];
}

/** The length to cut headings at, so that the columns under them share `room`. */
function widestFitting(headings: readonly string[], room: number): number {
  const taken = (limit: number): number =>
    headings.reduce((sum, { length }) => sum + 2 + Math.max(5, Math.min(length, limit)), 0);
  let limit = 64;
  while (limit > 5 && taken(limit) > room) limit--;
  return limit;
}

export function predictedHitRate({ prefix }: RequestExplanation): number | undefined {
  return prefix && ratio(prefix.cachedTokens, prefix.promptTokens);
}

/** In a few words, why the winner won. */
export function decider({ refused, runs: [run] }: RequestExplanation): string {
  if (refused) return refused.message;
  if (!run?.runnerUp) return "only candidate";
  return run.decidedBy ?? (run.margin ? "not the top score" : "tie");
}

export function destination({ refused, runs: [run] }: RequestExplanation): string {
  return refused ? `${refused.status} ${refused.code}` : (run?.winner ?? "-");
}

export function outcomeWord({ outcome }: RequestExplanation): string {
  if (!outcome) return "-";
  return (outcome.status ?? 0) >= 400 ? String(outcome.status) : outcome.result;
}

export function requestListLines(requests: readonly RequestExplanation[]): Line[] {
  return aligned([
    ["ID", "TIME", "MODEL", "WENT TO", "CACHED", "OUTCOME", "DECIDED BY"],
    ...requests.map((request) => [
      request.id,
      clock(request.time),
      request.targetModel || "-",
      destination(request),
      percent(predictedHitRate(request)),
      outcomeWord(request),
      decider(request),
    ]),
  ]);
}

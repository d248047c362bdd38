// Each policy's capacity on each workload, on an even fleet and on one where every second pod is three times slower.
import { Command, Option } from "@commander-js/extra-typings";
import { integer, repeated } from "../../cmd/flags.ts";
import { capacityOf } from "../../lib/simulation/replay/capacity.ts";
import { type PodModel, pooled } from "../../lib/simulation/replay/engine-model.ts";
import { type CreatePolicy, POLICIES, seeing } from "../../lib/simulation/replay/policies.ts";
import { RESPONSE_VIEWS } from "../../lib/simulation/replay/policy-names.ts";
import { replay } from "../../lib/simulation/replay/replay.ts";
import { replayResult, type Served } from "../../lib/simulation/replay/results.ts";
import type { Trace } from "../../lib/simulation/replay/trace.ts";
import { table } from "../../lib/ui/print/text.ts";
import { FLEETS, OBJECTIVES, readWorkloads } from "./cases.ts";

const RIVALS = ["llm-d", "lmetric", "dynamo"] as const;

interface Tails {
  ttftP99: number;
  tpotP99: number;
}

const TAIL_COLUMNS = ["TTFT P99", "TPOT P99"].flatMap((name) => [name, "POOLED", "SAME LOAD"]);
const COLUMNS = ["default", ...RIVALS, "GAIN", "POOLED", ...TAIL_COLUMNS];

function tailsOf(served: readonly Served[]): Tails {
  const { ttftMs, tpotMs } = replayResult(served, OBJECTIVES);
  return { ttftP99: ttftMs.p99, tpotP99: tpotMs.p99 };
}

function measure(trace: Trace, fleet: readonly PodModel[], policy: CreatePolicy): Tails & { speed: number } {
  const found = capacityOf({ trace, fleet }, policy, OBJECTIVES);
  return { speed: found?.speed ?? 0, ...tailsOf(found?.served ?? []) };
}

/** One figure for each of the columns. */
function compare(trace: Trace, fleet: readonly PodModel[], ourPolicy: CreatePolicy): number[] {
  const ours = measure(trace, fleet, ourPolicy);
  const rivals = RIVALS.map((name) => measure(trace, fleet, POLICIES[name]));
  const best = rivals.reduce((most, each) => (each.speed > most.speed ? each : most));
  const [oneEngine, anyPolicy] = [[pooled(fleet)], POLICIES["round-robin"]];
  const bound = measure(trace, oneEngine, anyPolicy);
  const boundAtOurs = tailsOf([...replay({ trace, fleet: oneEngine, speed: ours.speed }, anyPolicy)]);
  const oursAtBest = tailsOf([...replay({ trace, fleet, speed: best.speed }, ourPolicy)]);
  return [
    ...[ours, ...rivals].map(({ speed }) => speed),
    ...[ours, bound].map(({ speed }) => speed / best.speed),
    ...[ours, boundAtOurs, oursAtBest].map(({ ttftP99 }) => ttftP99 / best.ttftP99),
    ...[ours, boundAtOurs, oursAtBest].map(({ tpotP99 }) => tpotP99 / best.tpotP99),
  ];
}

function geometricMean(values: readonly number[]): number {
  return values.reduce((product, value) => product * value) ** (1 / values.length);
}

const cellsOf = (figures: readonly number[]): string[] => figures.map((figure) => figure.toFixed(2));

export const routing = new Command("routing")
  .description("find each policy's capacity, on simulated engines in virtual time")
  .option("--mooncake <file>", "add a trace in Mooncake's format")
  .option("--sessions <folder>", "add Claude Code sessions, in kv-cache-tester's format")
  .option("--retrieval <folder>", "add retrieval requests, in RAGPulse's format")
  .option("--workload <name>", "only this workload; may be repeated", repeated)
  .addOption(new Option("--fleet <name>", "only this fleet").choices(Object.keys(FLEETS)))
  .addOption(
    new Option("--responses <shown>", "what the default's gateway shows it")
      .choices(RESPONSE_VIEWS)
      .default("bodies" as const),
  )
  .option("--pods <count>", "simulated pods", integer(1, 1000), 16)
  .option("--seed <text>", "for generated workloads, and the starts of sessions", "1")
  .option("--draws <count>", "how many seeds to take the mean of", integer(1, 99), 5)
  .action(async ({ workload: only, fleet: onlyFleet, pods, responses, ...sources }) => {
    const workloads = await readWorkloads(sources);
    const rows = [["WORKLOAD", "FLEET", ...COLUMNS]];
    const gains: number[] = [];
    for (const [name, traces] of workloads) {
      for (const [kind, modelOf] of Object.entries(FLEETS)) {
        if (only?.includes(name) === false || kind !== (onlyFleet ?? kind)) continue;
        const fleet = Array.from({ length: pods }, (_, pod) => modelOf(pod));
        const runs = traces.map((trace) => {
          const figures = compare(trace, fleet, seeing(responses, POLICIES.default));
          console.error([name, kind, ...cellsOf(figures)].join(" "));
          return figures;
        });
        const means = COLUMNS.map((_, column) => geometricMean(runs.map((run) => run[column] as number)));
        gains.push(means[COLUMNS.indexOf("GAIN")] as number);
        rows.push([name, kind, ...cellsOf(means)]);
      }
    }
    console.log(table(rows));
    console.log(`Simulated. Geometric mean of the gains: ${geometricMean(gains).toFixed(2)}`);
  });

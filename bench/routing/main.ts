// Each policy's capacity on each workload, on an even fleet and on one where every second pod is three times slower.
import { Command, Option } from "@commander-js/extra-typings";
import { integer, repeated } from "../../cmd/flags.ts";
import { capacityOf } from "../../lib/simulation/replay/capacity.ts";
import { DEFAULT_POD, type PodModel, pooled, slower } from "../../lib/simulation/replay/engine-model.ts";
import { readMooncake } from "../../lib/simulation/replay/mooncake.ts";
import { type CreatePolicy, POLICIES } from "../../lib/simulation/replay/policies.ts";
import { replayResult } from "../../lib/simulation/replay/results.ts";
import { spread, type Trace } from "../../lib/simulation/replay/trace.ts";
import { table } from "../../lib/ui/print/text.ts";
import { readSessions } from "./sessions.ts";
import { generatedWorkloads } from "./workloads.ts";

export const OBJECTIVES = { ttftMs: 5000, tpotMs: 50 };
/** Mooncake's timestamps come in bunches about this far apart. */
export const MOONCAKE_CLOCK_MS = 3000;
const RIVALS = ["llm-d", "lmetric", "dynamo"] as const;
const FLEETS: Record<string, (pod: number) => PodModel> = {
  even: () => DEFAULT_POD,
  mixed: (pod) => slower(DEFAULT_POD, pod % 2 === 0 ? 1 : 3),
};

interface Capacity {
  speed: number;
  ttftP99: number;
  tpotP99: number;
}

function measure(trace: Trace, fleet: readonly PodModel[], policy: CreatePolicy, guess?: number): Capacity {
  const found = capacityOf({ trace, fleet }, policy, OBJECTIVES, guess || undefined);
  if (!found) return { speed: 0, ttftP99: Number.NaN, tpotP99: Number.NaN };
  const { ttftMs, tpotMs } = replayResult(found.served, OBJECTIVES);
  return { speed: found.speed, ttftP99: ttftMs.p99, tpotP99: tpotMs.p99 };
}

/** The table's cells for one case, and the default's gain over the best rival. */
function compare(trace: Trace, fleet: readonly PodModel[]): { cells: string[]; gain: number } {
  const ours = measure(trace, fleet, POLICIES.default);
  const rivals = RIVALS.map((name) => measure(trace, fleet, POLICIES[name], ours.speed / 1.1));
  const bound = measure(trace, [pooled(fleet)], POLICIES["round-robin"], ours.speed);
  const best = rivals.reduce((most, each) => (each.speed > most.speed ? each : most));
  const gain = ours.speed / best.speed;
  const ratios = [gain, bound.speed / best.speed, ours.ttftP99 / best.ttftP99, ours.tpotP99 / best.tpotP99];
  const figures = [...[ours, ...rivals].map(({ speed }) => speed), ...ratios];
  return { cells: figures.map((figure) => figure.toFixed(2)), gain };
}

export const routing = new Command("routing")
  .description("find each policy's capacity, on simulated engines in virtual time")
  .option("--mooncake <file>", "add a trace in Mooncake's format")
  .option("--sessions <folder>", "add Claude Code sessions, in kv-cache-tester's format")
  .option("--workload <name>", "only this workload; may be repeated", repeated)
  .addOption(new Option("--fleet <name>", "only this fleet").choices(Object.keys(FLEETS)))
  .option("--pods <count>", "simulated pods", integer(1, 1000), 16)
  .option("--seed <text>", "for generated workloads, and the starts of sessions", "1")
  .action(async ({ mooncake, sessions, workload: only, fleet: onlyFleet, pods, seed }) => {
    const workloads = generatedWorkloads(seed);
    if (sessions) workloads.unshift(["claude-code", await readSessions(sessions, seed)]);
    if (mooncake) workloads.unshift(["mooncake", spread(await readMooncake(mooncake), MOONCAKE_CLOCK_MS)]);
    const rows = [["WORKLOAD", "FLEET", "default", ...RIVALS, "GAIN", "POOLED", "TTFT P99", "TPOT P99"]];
    let gains = 1;
    for (const [name, trace] of workloads) {
      for (const [fleet, modelOf] of Object.entries(FLEETS)) {
        if (only?.includes(name) === false || fleet !== (onlyFleet ?? fleet)) continue;
        const { cells, gain } = compare(
          trace,
          Array.from({ length: pods }, (_, pod) => modelOf(pod)),
        );
        gains *= gain;
        rows.push([name, fleet, ...cells]);
        console.error(rows.at(-1)?.join(" "));
      }
    }
    console.log(table(rows));
    console.log(`Simulated. Geometric mean of the gains: ${(gains ** (1 / (rows.length - 1))).toFixed(2)}`);
  });

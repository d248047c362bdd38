// What the routing benchmarks run: the objectives, the fleets and the workloads.
import { DEFAULT_POD, type PodModel, slower } from "../../lib/simulation/replay/engine-model.ts";
import { readMooncake } from "../../lib/simulation/replay/mooncake.ts";
import { spread, type Trace } from "../../lib/simulation/replay/trace.ts";
import { readRetrieval } from "./retrieval.ts";
import { readSessions } from "./sessions.ts";
import { generatedWorkloads } from "./workloads.ts";

export const OBJECTIVES = { ttftMs: 5000, tpotMs: 50 };
/** Mooncake's timestamps come in bunches about this far apart. */
export const MOONCAKE_CLOCK_MS = 3000;
export const FLEETS: Record<string, (pod: number) => PodModel> = {
  even: () => DEFAULT_POD,
  mixed: (pod) => slower(DEFAULT_POD, pod % 2 === 0 ? 1 : 3),
};

export type Workload = [name: string, draws: Trace[]];

interface Sources {
  mooncake?: string;
  sessions?: string;
  retrieval?: string;
  seed: string;
  /** Of each generated workload, and of the sessions' starts. */
  draws: number;
}

export async function readWorkloads({
  mooncake,
  sessions,
  retrieval,
  seed,
  draws,
}: Sources): Promise<Workload[]> {
  const seeds = Array.from({ length: draws }, (_, draw) => (draw === 0 ? seed : `${seed}.${draw}`));
  const workloads: Workload[] = generatedWorkloads(seeds);
  if (sessions)
    workloads.unshift(["claude-code", await Promise.all(seeds.map((each) => readSessions(sessions, each)))]);
  if (mooncake) workloads.unshift(["mooncake", [spread(await readMooncake(mooncake), MOONCAKE_CLOCK_MS)]]);
  if (retrieval) workloads.push(["retrieval", [await readRetrieval(retrieval)]]);
  return workloads;
}

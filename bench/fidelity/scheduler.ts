// Gives some pods' requests to vLLM's own scheduler, with the simulator's time for each step, and compares the outcomes.
import { join } from "node:path";
import { capacityOf } from "../../lib/simulation/replay/capacity.ts";
import { DEFAULT_POD, type PodModel } from "../../lib/simulation/replay/engine-model.ts";
import { type CreatePolicy, POLICIES } from "../../lib/simulation/replay/policies.ts";
import { addressOf, replay, type Scenario } from "../../lib/simulation/replay/replay.ts";
import { type Result, replayResult, type Served, tpotOf } from "../../lib/simulation/replay/results.ts";
import { type Arrival, promptBlocksOf, type Trace } from "../../lib/simulation/replay/trace.ts";
import { table } from "../../lib/ui/print/text.ts";
import { harness } from "../cluster.ts";
import { FLEETS, OBJECTIVES, type Workload } from "../routing/cases.ts";
import { longReplies } from "../routing/workloads.ts";

const DRIVER = join(import.meta.dir, "drive_scheduler.py");
/** vLLM's scheduler takes about a minute for a pod's share of a trace, so only some are compared. */
const PODS = { routed: 16, compared: 4 };

type Reported = Pick<Served, "ttftMs" | "totalMs" | "cachedTokens">;

interface Case {
  name: string;
  kind: string;
  trace: Trace;
  modelOf(pod: number): PodModel;
}

/** The routing benchmark's, and one where the engines run out of room and preempt. */
function casesOf(workloads: readonly Workload[]): Case[] {
  const small = { ...DEFAULT_POD, cacheTokens: 102_400 };
  return [
    { name: "long-replies", kind: "small caches", trace: longReplies("1"), modelOf: () => small },
    ...workloads.flatMap(([name, [trace]]) =>
      Object.entries(FLEETS).map(([kind, modelOf]) => ({ name, kind, trace: trace as Trace, modelOf })),
    ),
  ];
}

/** One scenario for each pod, with the requests that the default sends it. */
function byPod(scenario: Scenario): Scenario[] {
  const { trace, fleet } = scenario;
  const picks: string[] = [];
  const watched: CreatePolicy = () => ({
    ...POLICIES.default(),
    sent(_, { address }) {
      picks.push(address);
      return { prefilled() {} };
    },
  });
  Array.from(replay(scenario, watched));
  return fleet.map((model, pod) => ({
    ...scenario,
    trace: { ...trace, arrivals: trace.arrivals.filter((_, index) => picks[index] === addressOf(pod)) },
    // The scheduler alone has no tokenizer.
    fleet: [{ ...model, tokenizeTokensPerSecond: Number.POSITIVE_INFINITY }],
  }));
}

async function theirs(python: string, { trace, fleet, speed }: Scenario, folder: string): Promise<Served[]> {
  const { VLLM_ON_CPU } = await harness<{ VLLM_ON_CPU: object }>("vllm");
  const { blockSize, arrivals } = trace;
  const requests = arrivals.map((arrival) => ({
    ...arrival,
    at: arrival.at / speed,
    blocks: [...promptBlocksOf(arrival, blockSize)],
  }));
  const input = Response.json({ model: fleet[0] as PodModel, blockSize, requests });
  const env = { ...process.env, ...VLLM_ON_CPU, VLLM_LOGGING_STREAM: "ext://sys.stderr" };
  const reported: Reported[] = await Bun.$`${python} ${DRIVER} ${folder} < ${input}`.env(env).json();
  return reported.map((times, index) => {
    const { promptTokens, outputTokens } = arrivals[index] as Arrival;
    return { ...times, promptTokens, tpotMs: tpotOf(times, outputTokens) };
  });
}

function cellsOf(real: Result, simulated: Result): string[] {
  const shares = (["attainment", "hitRate"] as const).map((figure) =>
    [real, simulated].map((result) => `${(100 * result[figure]).toFixed(1)}%`).join(", "),
  );
  const errors = (["ttftMs", "tpotMs"] as const).flatMap((time) =>
    (["p50", "p90", "p99"] as const).map(
      (rank) => `${(100 * (simulated[time][rank] / real[time][rank] - 1)).toFixed(1)}%`,
    ),
  );
  return [...shares, ...errors];
}

export async function againstScheduler(
  python: string,
  workloads: readonly Workload[],
  folder: string,
): Promise<string> {
  const { TINY_LLAMA } = await harness<{ TINY_LLAMA: object }>("vllm");
  await Bun.write(
    join(folder, "config.json"),
    JSON.stringify({ ...TINY_LLAMA, max_position_embeddings: 2 ** 20 }),
  );
  const times = ["TTFT", "TPOT"].flatMap((time) => ["P50", "P90", "P99"].map((rank) => `${time} ${rank}`));
  const rows = [["WORKLOAD", "FLEET", "REQUESTS", "MET BOTH", "HITS", ...times]];
  for (const { name, kind, trace, modelOf } of casesOf(workloads)) {
    const load = { trace, fleet: Array.from({ length: PODS.routed }, (_, pod) => modelOf(pod)) };
    const capacity = capacityOf(load, POLICIES.default, OBJECTIVES);
    if (!capacity) throw new Error(`no rate of ${name} is served by the ${kind} fleet`);
    const pods = byPod({ ...load, speed: capacity.speed }).slice(0, PODS.compared);
    const real = (await Promise.all(pods.map((pod) => theirs(python, pod, folder)))).flat();
    const simulated = pods.flatMap((pod) => [...replay(pod, POLICIES["round-robin"])]);
    const cells = cellsOf(replayResult(real, OBJECTIVES), replayResult(simulated, OBJECTIVES));
    rows.push([name, kind, String(real.length), ...cells]);
    console.error(rows.at(-1)?.join("  "));
  }
  return `${table(rows)}\nShares are vLLM's and then the simulator's. Times are the simulator's error.`;
}

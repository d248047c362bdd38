// The same trace through Dynamo's offline replay, which has its real router and its own engines, and through ours.
import { join } from "node:path";
import type { PodModel } from "../../lib/simulation/replay/engine-model.ts";
import { fitEngines } from "../../lib/simulation/replay/fit.ts";
import type { SizedRequest } from "../../lib/simulation/replay/input/blocks.ts";
import { MOONCAKE_BLOCK, readMooncake } from "../../lib/simulation/replay/mooncake.ts";
import { POLICIES } from "../../lib/simulation/replay/policies.ts";
import { replay } from "../../lib/simulation/replay/replay.ts";
import { replayResult } from "../../lib/simulation/replay/results.ts";
import { table } from "../../lib/ui/print/text.ts";

const PODS = 8;
const MAX_RUNNING = 1024;
const CACHE_BLOCKS = [2048, 512];
const MODES = { "round-robin": "round_robin", dynamo: "kv_router" } as const;

const DRIVER = `import json, sys
from dynamo._core import run_mocker_trace_replay
run_mocker_trace_replay([sys.argv[1]], **json.loads(sys.argv[2]))`;

interface Reported {
  arrival_time_ms: number;
  ttft_ms: number;
  e2e_latency_ms: number;
  input_length: number;
  output_length: number;
  reused_input_tokens: number;
  decode_worker_idx: number;
}

async function theirs(
  python: string,
  trace: string,
  mode: string,
  blocks: number,
  folder: string,
): Promise<Reported[]> {
  const report = join(folder, "dynamo.jsonl");
  const engine = { block_size: MOONCAKE_BLOCK, num_gpu_blocks: blocks, max_num_seqs: MAX_RUNNING };
  const settings = {
    extra_engine_args: { engine },
    num_workers: PODS,
    router_mode: mode,
    trace_block_size: MOONCAKE_BLOCK,
    report_jsonl_path: report,
  };
  await Bun.$`DYN_LOG=error ${python} -c ${DRIVER} ${trace} ${JSON.stringify(settings)}`.quiet();
  return Bun.JSONL.parse(await Bun.file(report).text()) as Reported[];
}

/** Where a request goes depends on the load, so our engines take the speeds of theirs. */
function fittedTo(reported: readonly Reported[]): PodModel {
  const requests = reported.map((each) => ({
    at: each.arrival_time_ms,
    promptTokens: each.input_length,
    outputTokens: Math.max(1, each.output_length),
    measured: {
      pod: String(each.decode_worker_idx),
      cachedTokens: each.reused_input_tokens,
      waitMs: 0,
      ttftMs: each.ttft_ms,
      totalMs: each.e2e_latency_ms,
      isComplete: true,
    },
  }));
  return fitEngines(requests as SizedRequest[], { maxRunning: MAX_RUNNING })?.pods[0] as PodModel;
}

export async function againstDynamo(python: string, file: string, folder: string): Promise<string> {
  const trace = await readMooncake(file);
  const rows = [["POLICY", "CACHE", "DYNAMO'S HIT RATE", "OURS"]];
  let pod: PodModel | undefined;
  for (const blocks of CACHE_BLOCKS) {
    for (const [name, mode] of Object.entries(MODES)) {
      const reported = await theirs(python, file, mode, blocks, folder);
      const total = (figure: keyof Reported): number => reported.reduce((sum, each) => sum + each[figure], 0);
      pod ??= fittedTo(reported);
      const cacheTokens = blocks * MOONCAKE_BLOCK;
      const fleet = Array<PodModel>(PODS).fill({ ...pod, cacheTokens });
      const served = [...replay({ trace, fleet, speed: 1 }, POLICIES[name as keyof typeof MODES])];
      const { hitRate } = replayResult(served, { ttftMs: 0, tpotMs: 0 });
      const rates = [total("reused_input_tokens") / total("input_length"), hitRate];
      rows.push([name, String(cacheTokens), ...rates.map((rate) => `${(100 * rate).toFixed(2)}%`)]);
    }
  }
  return `${trace.arrivals.length} requests on ${PODS} pods\n${table(rows)}`;
}

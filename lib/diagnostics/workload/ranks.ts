import type { CommandLine } from "./command-line.ts";
import type { Program } from "./programs.ts";
import { asInteger, type EngineSetting, mapSetting } from "./setting.ts";

/** How many data-parallel ranks one command starts in its own pod. */
export function localRanksOf(program: Program, line: CommandLine): EngineSetting<number> {
  const one = line.otherwise("1", "no data parallelism");
  if (program.endsWith("sglang")) {
    const size =
      line.text("attn-dp-size", "attention-data-parallel-size") ??
      line.text("dp-size", "data-parallel-size", "dp");
    const nodes = asInteger(line.text("nnodes") ?? one);
    return mapSetting(asInteger(size ?? one), (ranks) => Math.ceil(ranks / (nodes.value || 1)));
  }
  const local = line.text("data-parallel-size-local", "dpl");
  // Behind an external load balancer each rank is a server of its own.
  const ownRank = line.text("data-parallel-rank", "dpn");
  if (ownRank && !local) return { value: 1, from: "--data-parallel-rank" };
  return asInteger(local ?? line.text("data-parallel-size", "dp") ?? one);
}

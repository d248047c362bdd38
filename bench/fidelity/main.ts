// How near the replay's simulator comes to systems that others wrote.
import { resolve } from "node:path";
import { Command } from "@commander-js/extra-typings";
import { durationOption } from "../../cmd/flags.ts";
import { CannotRun } from "../../lib/core/failure.ts";
import { harness, isolate } from "../cluster.ts";
import { readWorkloads } from "../routing/cases.ts";
import { againstDynamo } from "./dynamo.ts";
import { againstScheduler } from "./scheduler.ts";
import { againstVllm } from "./vllm.ts";

export const fidelity = new Command("fidelity")
  .description("compare the simulator's times with real vLLM's, and its hit rates with Dynamo's replay")
  .option("--scheduler <path>", "a Python that has vLLM 0.32, whose scheduler is run in virtual time")
  .option("--vllm <path>", "the vllm command of a build that runs on the CPU")
  .addOption(durationOption("--duration <duration>", "of each of vLLM's two recordings", "120s"))
  .option("--dynamo <path>", "a Python that has ai-dynamo-runtime 1.6")
  .option("--mooncake <file>", "the trace for Dynamo, and one more for the scheduler")
  .option("--sessions <folder>", "Claude Code sessions for the scheduler, in kv-cache-tester's format")
  .option("--keep <folder>", "leave the recordings here")
  .action(async ({ scheduler, vllm, duration, dynamo, mooncake, sessions, keep }) => {
    if (!(scheduler || vllm || dynamo) || (dynamo && !mooncake))
      throw new CannotRun("pass --scheduler, --vllm, or --dynamo and --mooncake");
    await isolate();
    const { scratch, removeScratch } = await harness<{ scratch(): string; removeScratch(): void }>("process");
    const folder = keep ? resolve(keep) : scratch();
    if (scheduler) {
      const workloads = await readWorkloads({ mooncake, sessions, seed: "1", draws: 1 });
      console.log(await againstScheduler(resolve(scheduler), workloads, folder));
    }
    if (vllm) console.log(await againstVllm(resolve(vllm), duration, folder));
    if (dynamo && mooncake) console.log(await againstDynamo(resolve(dynamo), mooncake, folder));
    removeScratch();
    // vLLM is still running, and ends with the namespace.
    process.exit(0);
  });

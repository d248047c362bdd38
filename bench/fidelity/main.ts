// How near the replay's simulator comes to systems that others wrote.
import { resolve } from "node:path";
import { Command } from "@commander-js/extra-typings";
import { durationOption } from "../../cmd/flags.ts";
import { CannotRun } from "../../lib/core/failure.ts";
import { harness, isolate } from "../cluster.ts";
import { againstDynamo } from "./dynamo.ts";
import { againstVllm } from "./vllm.ts";

export const fidelity = new Command("fidelity")
  .description("compare the simulator's times with real vLLM's, and its hit rates with Dynamo's replay")
  .option("--vllm <path>", "the vllm command of a build that runs on the CPU")
  .addOption(durationOption("--duration <duration>", "of each of vLLM's two recordings", "60s"))
  .option("--dynamo <path>", "a Python that has ai-dynamo-runtime 1.6")
  .option("--mooncake <file>", "the trace for Dynamo")
  .option("--keep <folder>", "leave the recordings here")
  .action(async ({ vllm, duration, dynamo, mooncake, keep }) => {
    if (!(vllm || dynamo) || (dynamo && !mooncake))
      throw new CannotRun("pass --vllm, or --dynamo and --mooncake");
    await isolate();
    const { scratch, removeScratch } = await harness<{ scratch(): string; removeScratch(): void }>("process");
    const folder = keep ? resolve(keep) : scratch();
    if (vllm) console.log(await againstVllm(resolve(vllm), duration, folder));
    if (dynamo && mooncake) console.log(await againstDynamo(resolve(dynamo), mooncake, folder));
    removeScratch();
    // vLLM is still running, and ends with the namespace.
    process.exit(0);
  });

import { dirname, resolve } from "node:path";
import { Command } from "@commander-js/extra-typings";
import { integer } from "../../cmd/flags.ts";
import { harness, isolate } from "../cluster.ts";
import { ours, rustRouter, startEngines } from "./stage.ts";

export const proxy = new Command("proxy")
  .description("measure the compiled proxy's CPU, latency and memory, beside other routers")
  .option("--smg <path>", "the smg command")
  .option("--vllm-router <path>", "the vllm-router command")
  .option("--rounds <count>", "alternating runs, of which the median is given", integer(1, 99), 3)
  .option("--seconds <count>", "of load in each run", integer(2, 600), 8)
  .option("--soak", "instead, hold streams open, stall readers and cancel 100,000 requests")
  .action(async ({ smg, vllmRouter, soak, ...runs }) => {
    await isolate();
    using engines = await startEngines(4);
    if (soak) return await (await import("./soak.ts")).soakProxy(engines, 100_000);

    const { locate } = await harness<{ locate(file: string): string }>("components");
    const tokenizer = `--tokenizer-path=${dirname(locate("smollm3/tokenizer.json"))}`;
    const routers = [
      ...(smg ? [rustRouter("smg", resolve(smg), "launch", "--disable-tokenizer-autoload")] : []),
      ...(vllmRouter ? [rustRouter("vllm-router", resolve(vllmRouter))] : []),
      ours("ours, text only", "--text-only"),
      ours("ours, tokenizing", tokenizer, /^epp_tokenizer_state\{state="ready"/m),
    ];
    await (await import("./cost.ts")).compareRouters(routers, engines, runs);
  });

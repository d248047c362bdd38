import { cpus } from "node:os";
import { dirname, resolve } from "node:path";
import { Command, Option } from "@commander-js/extra-typings";
import { integer } from "../../cmd/flags.ts";
import { BINARY, harness, isolate } from "../cluster.ts";
import { benchStartup } from "../startup.ts";
import { CASES, type Field } from "./cases.ts";
import { ENVOY_ALONE, llmD, ourPicker, ourProxy, rustRouter } from "./contenders.ts";
import { soakProxy } from "./proxy-soak.ts";

function benchmark(name: string) {
  return new Command(name)
    .addOption(new Option("--case <names...>", "only these").choices(Object.keys(CASES)))
    .option("--only <pattern>", "only the rows whose name matches")
    .option("--rounds <count>", "alternating runs, of which the median is given", integer(1, 99), 3)
    .option("--seconds <count>", "of load in each run", integer(2, 600), 8);
}

async function tokenizerFolder(): Promise<string> {
  return dirname(
    (await harness<{ locate(file: string): string }>("components")).locate("smollm3/tokenizer.json"),
  );
}

async function run(field: Field, cases = Object.keys(CASES), only = ""): Promise<void> {
  const contenders = field.contenders.filter(({ name }) => name.match(only));
  console.log(`${cpus().length} x ${cpus()[0]?.model}, Bun ${Bun.version}, median of ${field.rounds}\n`);
  for (const name of cases) console.log(`${await CASES[name]?.({ ...field, contenders })}\n`);
}

export const cost = benchmark("cost")
  .description("measure the compiled picker's CPU, latency and memory behind Envoy, beside llm-d's")
  .option("--llm-d <path>", "llm-d's picker")
  .action(async ({ llmD: peer, case: cases, only, ...runs }) => {
    await isolate();
    if (!cases) console.log(`${benchStartup(BINARY)}\n`);
    const tokenizer = await tokenizerFolder();
    const ours = ourPicker("ours", tokenizer);
    const contenders = [
      ENVOY_ALONE,
      ...(peer ? [llmD(resolve(peer))] : []),
      ours,
      ourPicker("ours, BUFFERED and STREAMED", tokenizer, { request: "BUFFERED", response: "STREAMED" }),
      ourPicker("ours, BUFFERED and NONE", tokenizer, { request: "BUFFERED", response: "NONE" }),
    ];
    await run({ contenders, ours, ...runs }, cases, only);
  });

export const proxy = benchmark("proxy")
  .description("measure the compiled proxy's CPU, latency and memory, beside other routers")
  .option("--smg <path>", "the smg command")
  .option("--vllm-router <path>", "the vllm-router command")
  .option("--soak", "instead, hold streams open, stall readers and cancel 100,000 requests")
  .action(async ({ smg, vllmRouter, soak, case: cases = ["chat", "long"], only, ...runs }) => {
    await isolate();
    if (soak) return await soakProxy(100_000);
    const ours = ourProxy("ours, tokenizing", await tokenizerFolder());
    const contenders = [
      ...(smg ? [rustRouter("smg", resolve(smg), "launch", "--disable-tokenizer-autoload")] : []),
      ...(vllmRouter ? [rustRouter("vllm-router", resolve(vllmRouter))] : []),
      ourProxy("ours, text only"),
      ours,
    ];
    await run({ contenders, ours, ...runs }, cases, only);
  });

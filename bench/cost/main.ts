import { cpus } from "node:os";
import { dirname, resolve } from "node:path";
import { Command, Option } from "@commander-js/extra-typings";
import { integer, repeated } from "../../cmd/flags.ts";
import { BINARY, harness, isolate } from "../cluster.ts";
import { benchStartup } from "../startup.ts";
import { oursByDefault, peer } from "./contenders.ts";
import { startStage } from "./stage.ts";

const NAMES = ["chat", "long", "idle", "mixed", "scale"] as const;

export const cost = new Command("cost")
  .description("measure the compiled picker's CPU and latency, beside any peers")
  .option("--peer <path>", "upstream's picker, or one that takes its flags; may be repeated", repeated)
  .addOption(new Option("--case <names...>", "only these").choices(NAMES))
  .option("--rounds <count>", "alternating runs, of which the median is given", integer(1, 99), 3)
  .option("--seconds <count>", "of load in each run", integer(2, 600), 8)
  .action(async ({ peer: paths = [], case: chosen, rounds, seconds }) => {
    await isolate();
    const { CASES } = await import("./cases.ts");
    const { locate } = await harness<{ locate(file: string): string }>("components");
    await using stage = await startStage();
    const peers = paths.map((path) => peer(resolve(path)));
    const byDefault = oursByDefault(dirname(locate("smollm3/tokenizer.json")));

    console.log(`${cpus().length} x ${cpus()[0]?.model}, Bun ${Bun.version}, median of ${rounds}\n`);
    if (!chosen) console.log(`${benchStartup(BINARY)}\n`);
    for (const name of chosen ?? NAMES)
      console.log(`${await CASES[name]?.({ stage, peers, byDefault, rounds, seconds })}\n`);
  });

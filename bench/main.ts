import { cpus } from "node:os";
import { join } from "node:path";
import { Command } from "@commander-js/extra-typings";
import { Failure } from "../lib/failure.ts";
import { benchPicker } from "./picker.ts";
import { routing } from "./routing/main.ts";
import { benchStartup } from "./startup.ts";

const binary: string = join(import.meta.dir, "../dist/kubectl-epp");

await new Command("bun run bench")
  .addCommand(routing)
  .action(async () => {
    console.log(`${cpus().length} x ${cpus()[0]?.model}, Bun ${Bun.version}. This takes about a minute.\n`);
    console.log(`${benchStartup(binary)}\n`);
    console.log(await benchPicker(binary));
  })
  .parseAsync()
  .catch((error) => {
    if (!(error instanceof Failure)) throw error;
    console.error(`error: ${error.message}`);
    process.exitCode = error.exitCode;
  });

import { Command } from "@commander-js/extra-typings";
import { Failure } from "../lib/core/failure.ts";
import { cost, proxy } from "./cost/main.ts";
import { fidelity } from "./fidelity/main.ts";
import { live } from "./routing/live.ts";
import { routing } from "./routing/main.ts";

await new Command("bun run bench")
  .addCommand(cost, { isDefault: true })
  .addCommand(routing)
  .addCommand(live)
  .addCommand(fidelity)
  .addCommand(proxy)
  .parseAsync()
  .catch((error) => {
    if (!(error instanceof Failure)) throw error;
    console.error(`error: ${error.message}`);
    process.exitCode = error.exitCode;
  });

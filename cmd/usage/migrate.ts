import { Option } from "@commander-js/extra-typings";
import { ENGINE_NAMES } from "../../lib/cluster/api/choices.ts";
import * as flags from "../flags.ts";
import { examples, type Root } from "./root.ts";

export function addMigrate(program: Root): void {
  program
    .command("migrate")
    .description("plan the move from llm-d's or upstream's picker to an F5EPP")
    .argument("[pool]", "the old picker's InferencePool, or its Helm release (default: the only one)")
    .option(
      "-f, --filename <path>",
      "read manifests or Helm values, and no cluster; may be repeated",
      flags.repeated,
    )
    .option("--new-pool <name>", "the pool that the new picker serves (default: POOL-f5)", flags.objectName)
    .addOption(
      new Option("--engine <engine>", "the model servers' engine, if it cannot be read").choices(
        ENGINE_NAMES,
      ),
    )
    .addOption(
      new Option("--routing <which>", "keep the old configuration, or use the generated one")
        .choices(["keep", "generated"] as const)
        .default("keep" as const),
    )
    .option("--canary <percent>", "the new picker's share in the canary step", flags.integer(1, 99), 10)
    .option("--apply", "create the new objects; no traffic moves")
    .addOption(flags.output(["yaml", "json"] as const))
    .addHelpText(
      "after",
      examples("migrate llama > f5epp.yaml", "migrate llama --apply", "migrate llama --canary 5 -o json"),
    )
    .action(async (pool, _, command) => {
      const { migrate } = await import("../migrate.ts");
      await migrate(pool, command.optsWithGlobals());
    });
}

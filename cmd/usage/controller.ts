import * as flags from "../flags.ts";
import { examples, type Root } from "./root.ts";

export function addController(program: Root): void {
  program
    .command("reconcile")
    .description("bring F5EPPs' children and status up to date, once")
    .argument("[name]", "one F5EPP (default: all)")
    .addOption(flags.allNamespaces())
    .addOption(flags.selector())
    .addOption(flags.pickerImage())
    .addOption(flags.takeOver())
    .option("--dry-run", "print what would change, as a diff")
    .addHelpText("after", examples("reconcile -A", "reconcile llama-epp --dry-run"))
    .action(async (name, _, command) =>
      (await import("../reconcile.ts")).reconcileOnce(name, command.optsWithGlobals()),
    );

  program
    .command("watch")
    .description("keep reconciling, as a controller")
    .addOption(flags.allNamespaces())
    .addOption(flags.pickerImage())
    .addOption(flags.takeOver())
    .addOption(flags.logLevel())
    .addHelpText("after", examples("watch -n llm", "watch -A --picker-image kubectl-epp:dev"))
    .action(async (_, command) => (await import("../watch.ts")).watch(command.optsWithGlobals()));
}

import * as flags from "../flags.ts";
import { examples, OBJECT_FORMATS, type Root } from "./root.ts";

export function addInstall(program: Root): void {
  program
    .command("install")
    .description("install the F5EPP CRD")
    .requiredOption("--crds-only", "install the CRD alone; the controller is run with watch")
    .addOption(flags.dryRun())
    .addOption(flags.output(OBJECT_FORMATS))
    .addHelpText("after", examples("install --crds-only", "install --crds-only --dry-run > crd.yaml"))
    .action(async (_, command) => (await import("../install.ts")).install(command.optsWithGlobals()));
}

import { DEFAULT_CONTROLLER_NAMESPACE } from "../../lib/controller/install/names.ts";
import { DEFAULT_PICKER_IMAGE } from "../../lib/core/version.ts";
import * as flags from "../flags.ts";
import { controllers, namespaces } from "./controller.ts";
import { examples, OBJECT_FORMATS, type Root } from "./root.ts";

const WHERE = `\nThe controller's namespace is ${DEFAULT_CONTROLLER_NAMESPACE}, unless -n names another.`;

export function addInstall(program: Root): void {
  const command = program
    .command("install")
    .description("install or upgrade the CRD and the in-cluster controller")
    .option(
      "--image <image>",
      "what the controller and its pickers run, built from deploy/Dockerfile",
      flags.image,
    )
    .option("--crds-only", "install the CRDs alone; the controller is run with watch")
    .option("--reset", "take the default for each flag that is left out, and not the installed value")
    .addOption(namespaces())
    .addOption(controllers())
    .option("--replicas <count>", "controller pods, of which one leads", flags.integer(1, 5), 1)
    .option(
      "--image-pull-secret <name>",
      "for the controller's image; may be repeated",
      (name, earlier?: string[]) => flags.repeated(flags.objectName(name), earlier),
    )
    .addOption(flags.logLevel())
    .addOption(flags.takeOver());
  const install = flags
    .withRenderFlags(command, "--image")
    .addOption(flags.dryRun())
    .addOption(flags.output(OBJECT_FORMATS))
    .addHelpText("after", WHERE)
    .addHelpText(
      "after",
      examples(
        `install --image ${DEFAULT_PICKER_IMAGE}`,
        `install --image ${DEFAULT_PICKER_IMAGE} --namespaces llm,staging --dry-run`,
        "install --crds-only",
      ),
    )
    .action(async (_, command) => {
      await (await import("../install.ts")).install(command.optsWithGlobals(), flags.unsetIn(command));
    });
  // The other flags describe the controller, and would be ignored without one.
  for (const option of install.options) {
    if (!["crds-only", "controllers", "dry-run", "output", "log-level"].includes(option.name()))
      option.conflicts("crdsOnly");
  }

  program
    .command("uninstall")
    .description("remove the in-cluster controller; F5EPPs and their pickers stay")
    .option("--crds", "also delete the CRDs that install added")
    .option("--force", "with --crds, delete every F5EPP, picker and network function too")
    .option("--dry-run", "only list what would be deleted")
    .addHelpText("after", WHERE)
    .addHelpText("after", examples("uninstall", "uninstall --crds --dry-run"))
    .action(async (_, command) => {
      const options = command.optsWithGlobals();
      await (await import("../install.ts")).uninstall({
        ...options,
        dryRun: options.dryRun ? "client" : "none",
      });
    });
}

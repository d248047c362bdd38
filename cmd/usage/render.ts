import { FLUENTD_CHECK_CONTAINER } from "../../lib/cluster/api/names.ts";
import * as flags from "../flags.ts";
import { examples, OBJECT_FORMATS, type Root } from "./root.ts";

export function addRender(program: Root): void {
  flags
    .withRenderFlags(program.command("render"))
    .description("validate F5EPP manifests and print their children; needs no cluster")
    .requiredOption(
      "-f, --filename <path>",
      "a file, a folder, or - for stdin; may be repeated",
      flags.repeated,
    )
    .option("-R, --recursive", "also read folders inside folders")
    .addOption(flags.output(OBJECT_FORMATS).default("yaml" as const))
    .addHelpText("after", examples("render -f epp.yaml", "render -f manifests -R -o name"))
    .action(async (_, command) => (await import("../render.ts")).render(command.optsWithGlobals()));

  // The init container of a pod that forwards its log.
  program
    .command(FLUENTD_CHECK_CONTAINER, { hidden: true })
    .action(async () => (await import("../fluentd-check.ts")).checkFluentd());
}

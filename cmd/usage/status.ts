import * as flags from "../flags.ts";
import { examples, OBJECT_FORMATS, type Root } from "./root.ts";

export function addStatus(program: Root): void {
  program
    .command("status")
    .description("show F5EPPs and their state; -o wide also asks each picker how it is")
    .argument("[name]", "one F5EPP, or networkfunctionreplicaset/NAME (default: all F5EPPs)")
    .addOption(flags.allNamespaces())
    .addOption(flags.selector())
    .addOption(flags.pickerUrl())
    .addOption(flags.output([...OBJECT_FORMATS, "wide"]))
    .option("-w, --watch", "keep printing changes")
    .addHelpText(
      "after",
      examples("status -A -o wide", "status llama-epp -w", "status networkfunctionreplicasets"),
    )
    .action(async (name, options, command) =>
      options.url
        ? (await import("../by-url.ts")).statusByUrl(options.url, name, options)
        : (await import("../status.ts")).status(name, command.optsWithGlobals()),
    );
}

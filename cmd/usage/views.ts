import { Option } from "@commander-js/extra-typings";
import * as flags from "../flags.ts";
import { examples, type Root } from "./root.ts";

export function addViews(program: Root): void {
  program
    .command("explain")
    .description(
      "say why a picker is in its state, why a request went where it did, or what a code or field means",
    )
    .argument(
      "[subject]",
      "an F5EPP's name, a finding's code, spec.FIELD, or networkfunctionreplicaset/NAME; with --url, a model",
    )
    .addOption(flags.pickerUrl())
    .option("--request <id>", "show every score behind this request's pick; the id is its x-request-id")
    .addOption(new Option("--requests", "list recent requests").conflicts("request"))
    .addOption(
      new Option("--limit <count>", "how many --requests lists")
        .argParser(flags.integer(1, 1000))
        .default(20),
    )
    .addOption(flags.output(["json", "yaml"]))
    .addHelpText(
      "after",
      examples(
        "explain llama-epp",
        "explain llama-epp --requests",
        "explain EPP210",
        "explain spec.tokenizer",
      ),
    )
    .action(async (subject, _, command) =>
      (await import("../explain.ts")).explain(subject, command.optsWithGlobals()),
    );

  program
    .command("tui")
    .description("watch pickers, their pods and their decisions in the terminal")
    .argument("[name]", "an F5EPP to open at once")
    .addOption(flags.allNamespaces())
    .addOption(flags.pickerUrl())
    .addHelpText("after", examples("tui -A", "tui llama-epp"))
    .action(async (name, { url }, command) =>
      url
        ? (await import("../by-url.ts")).tuiByUrl(url, name)
        : (await import("../tui.ts")).tui(name, command.optsWithGlobals()),
    );
}

import { InvalidArgumentError, Option } from "@commander-js/extra-typings";
import * as flags from "../flags.ts";
import { examples, type Root } from "./root.ts";

function codes(text: string, earlier: string[] = []): string[] {
  const given = text
    .toUpperCase()
    .split(",")
    .map((code) => code.trim());
  if (given.every((code) => /^EPP\d{3}$/.test(code))) return [...earlier, ...given];
  throw new InvalidArgumentError("Use codes such as EPP201, separated by commas.");
}

function webAddress(text: string): string {
  if (text === "" || /^https?:$/.test(URL.parse(text)?.protocol ?? "")) return text;
  throw new InvalidArgumentError("Use an http or https URL.");
}

export function addDoctor(program: Root): void {
  program
    .command("doctor")
    .description("name what is wrong, its cause and its fix; changes nothing")
    .argument(
      "[name]",
      "one F5EPP, or networkfunctionreplicaset/NAME (default: every F5EPP, pool and model server)",
    )
    .addOption(flags.allNamespaces())
    .addOption(flags.selector())
    .addOption(flags.pickerUrl())
    .option(
      "-f, --filename <path>",
      "check manifests or a bundle, with no cluster: a file, a folder, or - for stdin; may be repeated",
      flags.repeated,
    )
    .option("-R, --recursive", "also read folders inside folders")
    .addOption(flags.output(["json", "yaml", "sarif"]))
    .option("-v, --verbose", "also list each check that passed or could not be made")
    .addOption(
      new Option("--fail-on <severity>", "the least severe finding that makes the exit code 1")
        .choices(["error", "warning", "info", "never"] as const)
        .default("error" as const),
    )
    .option("--ignore <codes>", "leave out findings with these codes; may be repeated", codes)
    .addOption(
      new Option("--bundle <file>", "also save what was read, without secret values, for -f").conflicts(
        "filename",
      ),
    )
    .addOption(
      new Option("--probe", "also ask the Hub with the token, and shake hands with fluentd").conflicts(
        "filename",
      ),
    )
    .addOption(
      new Option("--hub <url>", "the Hub that --probe asks (default: the public one)")
        .env("HF_ENDPOINT")
        .argParser(webAddress),
    )
    .addHelpText(
      "after",
      examples(
        "doctor chat -n llm",
        "doctor -A --fail-on warning",
        "doctor -f manifests -R -o sarif",
        "doctor chat --bundle chat.json",
      ),
    )
    .action(async (name, _, command) =>
      (await import("../doctor.ts")).doctor(name, command.optsWithGlobals()),
    );
}

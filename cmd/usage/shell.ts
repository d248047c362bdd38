import { Argument } from "@commander-js/extra-typings";
import { VERSION } from "../../lib/core/version.ts";
import * as flags from "../flags.ts";
import { print } from "../output.ts";
import { examples, type Root } from "./root.ts";

export function addShell(program: Root): void {
  program
    .command("completion")
    .description("print a completion script")
    .addArgument(
      new Argument("<shell>", 'kubectl completes "kubectl epp", and a shell completes "kubectl-epp"').choices(
        ["kubectl", "bash", "zsh", "fish"] as const,
      ),
    )
    .addHelpText("after", examples("completion kubectl > kubectl_complete-epp", "completion bash"))
    .action(async (shell) => (await import("../completion.ts")).printScript(shell));

  // What those scripts call, with the typed words after "--".
  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words) => (await import("../completion.ts")).complete(program, words));

  program
    .command("version")
    .description("print the version")
    .addOption(flags.output(["json"]))
    .addHelpText("after", examples("version", "version -o json"))
    .action(({ output }) => print(output ? JSON.stringify({ version: VERSION }) : `kubectl-epp ${VERSION}`));
}

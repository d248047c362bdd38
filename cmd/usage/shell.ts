import { VERSION } from "../../lib/version.ts";
import * as flags from "../flags.ts";
import { print } from "../output.ts";
import type { Root } from "./root.ts";

export function addShell(program: Root): void {
  program
    .command("version")
    .description("print the version")
    .addOption(flags.output(["json"]))
    .action(({ output }) => print(output ? JSON.stringify({ version: VERSION }) : `kubectl-epp ${VERSION}`));
}

import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import kubectl from "../completions/kubectl_complete-epp" with { type: "text" };
import bash from "../completions/kubectl-epp.bash" with { type: "text" };
import fish from "../completions/kubectl-epp.fish" with { type: "text" };
import zsh from "../completions/kubectl-epp.zsh" with { type: "text" };
import { answer } from "../lib/ui/completion/answer.ts";
import { readCommandLine } from "../lib/ui/completion/command-line.ts";

const SCRIPTS = { kubectl, bash, zsh, fish };

export function printScript(shell: keyof typeof SCRIPTS): void {
  process.stdout.write(SCRIPTS[shell]);
}

export async function complete(program: CommandUnknownOpts, words: string[]): Promise<void> {
  const wanted = readCommandLine(program, words);
  const text = await answer(wanted, async (lookup) =>
    (await import("./completion-lookups.ts")).lookUp(lookup, wanted),
  );
  process.stdout.write(`${text}\n`);
}

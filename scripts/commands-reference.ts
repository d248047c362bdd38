// Rewrites the reference at the end of docs/reference/commands.md: bun scripts/commands-reference.ts
import { join } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { createProgram } from "../cmd/program.ts";

export const PAGE: string = join(import.meta.dir, "../docs/reference/commands.md");
const MARKER = "<!-- The rest of this page is written by scripts/commands-reference.ts. -->\n";

/** The commands that --help lists. */
export function commandsOf(program: CommandUnknownOpts): CommandUnknownOpts[] {
  const visible = program.createHelp().visibleCommands(program);
  return program.commands.filter((command) => visible.includes(command));
}

export function examplesOf(command: CommandUnknownOpts): string[] {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return [...(help.split("\nExamples:\n")[1] ?? "").matchAll(/^ {2}(kubectl epp .*)/gm)].map(
    ([, line = ""]) => line,
  );
}

export function withReference(page: string): string {
  const program = createProgram();
  const sections = commandsOf(program).map((command) => {
    const operands = command.usage().replace("[options]", "").trimEnd();
    const summary = command.description().replace(/^./, (first) => first.toUpperCase());
    const examples = `\`\`\`sh\n${examplesOf(command).join("\n")}\n\`\`\`\n`;
    return `\n### ${command.name()}\n\n\`kubectl epp ${command.name()}${operands}\`\n\n${summary}.\n\n${flagTable(command)}\n${examples}`;
  });
  return `${page.split(MARKER)[0]}${MARKER}\n### Every command\n\n${flagTable(program)}${sections.join("")}`;
}

function flagTable(command: CommandUnknownOpts): string {
  const help = command.createHelp();
  const rows = [
    ...help
      .visibleArguments(command)
      .map((argument) => [argument.name(), help.argumentDescription(argument)]),
    ...command.options
      .filter(({ hidden }) => !hidden)
      .map((option) => [option.flags, help.optionDescription(option)]),
  ].map(
    ([term, meaning]) =>
      `| ${[`\`${term}\``, meaning].map((cell) => cell?.replaceAll("|", "\\|")).join(" | ")} |\n`,
  );
  return `| Argument | Meaning |\n| --- | --- |\n${rows.join("")}`;
}

if (import.meta.main) await Bun.write(PAGE, withReference(await Bun.file(PAGE).text()));

// Reads a half-typed command line against the program's own flags, so that a new flag completes by itself.
import type { CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { ENGINE_NAMES, MODES } from "../../cluster/api/choices.ts";

export interface Candidate {
  value: string;
  description?: string;
}

/** Values that the program's usage does not hold. */
export type Lookup =
  | "files"
  | "contexts"
  | "namespaces"
  | "pools"
  | "pickers"
  | "workloads"
  | "replicaSets"
  | "requests"
  | "codes"
  | "fields";

export interface Wanted {
  /** The word under the cursor, less any `--flag=`. */
  typed: string;
  known: Candidate[];
  lookups: Lookup[];
  /** The values of the flags before the cursor, by their camel-case names. */
  flags: Record<string, string[]>;
  operands: string[];
}

type Offer = Partial<Pick<Wanted, "known" | "lookups">>;

const listed = (values: readonly string[]): Offer => ({ known: values.map((value) => ({ value })) });

/** Tried in order against a flag as help shows it, such as `--pool <name>`. */
const FLAG_VALUES: [RegExp, Offer][] = [
  [/<(file|path|dir|directory|folder)>/, { lookups: ["files"] }],
  [/--context /, { lookups: ["contexts"] }],
  [/-namespaces? /, { lookups: ["namespaces"] }],
  [/--pool(-name)? /, { lookups: ["pools"] }],
  [/--from /, { lookups: ["workloads"] }],
  [/--request /, { lookups: ["requests"] }],
  [/--ignore /, { lookups: ["codes"] }],
  [/\[bool\]/, listed(["true", "false"])],
  [/<engine>/, listed(ENGINE_NAMES)],
  [/--mode /, listed(MODES)],
];

const OPERANDS: Record<string, Lookup[]> = {
  status: ["pickers", "replicaSets"],
  doctor: ["pickers", "replicaSets"],
  explain: ["pickers", "replicaSets", "fields", "codes"],
  reconcile: ["pickers"],
  test: ["pickers"],
  tui: ["pickers"],
};

/** `words` follow the program's name. The last is the one under the cursor, and may be empty. */
export function readCommandLine(program: CommandUnknownOpts, words: readonly string[]): Wanted {
  const flags: Wanted["flags"] = {};
  const operands: string[] = [];
  let command = program;
  let awaited: Option | undefined;
  const record = (option: Option, value: string): void => {
    flags[option.attributeName()] = [...(flags[option.attributeName()] ?? []), value];
  };

  for (const word of words.slice(0, -1)) {
    if (awaited) {
      record(awaited, word);
      awaited = undefined;
    } else if (word.startsWith("-")) {
      const { option, value } = readFlag(command, word);
      if (option && value !== undefined) record(option, value);
      else if (option?.required) awaited = option;
    } else {
      const subcommand = operands.length === 0 && command.commands.find((child) => child.name() === word);
      if (subcommand) command = subcommand;
      else operands.push(word);
    }
  }

  const last = words.at(-1) ?? "";
  const wanted = (typed: string, offer: Offer): Wanted => ({
    known: [],
    lookups: [],
    ...offer,
    typed,
    flags,
    operands,
  });
  if (awaited) return wanted(last, valuesOf(awaited));
  if (!last.startsWith("-")) return wanted(last, operandsOf(command, operands));
  if (!last.includes("=")) return wanted(last, { known: flagsOf(command, last) });
  const { option, value = "" } = readFlag(command, last);
  return wanted(value, option ? valuesOf(option) : {});
}

function optionsOf(command: CommandUnknownOpts): Option[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

/** `--flag`, `--flag=value`, `-f`, `-f=value` or `-fvalue`. */
function readFlag(command: CommandUnknownOpts, word: string): { option?: Option; value?: string } {
  const [, name, value] = /^(--[^=]*|-[^=])(?:=(.*)|$)/s.exec(word) ?? /^(-.)(.+)/s.exec(word) ?? [];
  return { option: optionsOf(command).find(({ long, short }) => [long, short].includes(name ?? "-")), value };
}

function flagsOf(command: CommandUnknownOpts, typed: string): Candidate[] {
  return optionsOf(command).flatMap(({ long, short, description }) =>
    [long, typed === "-" ? undefined : short].flatMap((value) => (value ? { value, description } : [])),
  );
}

function valuesOf(option: Option): Offer {
  if (option.argChoices) return listed(option.argChoices);
  return FLAG_VALUES.find(([pattern]) => pattern.test(option.flags))?.[1] ?? {};
}

function operandsOf(command: CommandUnknownOpts, operands: readonly string[]): Offer {
  if (!command.parent && ["", "help"].includes(operands.join(" "))) {
    const commands = command.createHelp().visibleCommands(command);
    return { known: commands.map((child) => ({ value: child.name(), description: child.description() })) };
  }
  const argument = command.registeredArguments[operands.length];
  if (!argument) return {};
  return argument.argChoices ? listed(argument.argChoices) : { lookups: OPERANDS[command.name()] ?? [] };
}

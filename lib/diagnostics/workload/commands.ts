// The commands that a container runs, found by reading its shell scripts. Nothing is executed.
import { basename } from "node:path/posix";
import { type Assignment, forEachChild, parse, type Command as ShellCommand, type SyntaxNode } from "unbash";
import type { Container } from "../../cluster/kube/objects.ts";
import { type ConfigMaps, type Environment, environmentOf, UNKNOWN_TEXT } from "./environment.ts";
import { expandFields, expandText, ITEM } from "./words.ts";

export interface Command {
  argv: string[];
  env: Environment;
  inScript: boolean;
}

/** Linux refuses a longer argument, so no container runs a longer script. */
const MAX_SCRIPT = 128 * 1024;
const MAX_NESTED_SHELLS = 4;

const SHELL = /^(ba|da|a|k|z)?sh$/;
/** Their arguments may look like a server's command line, and start none. */
const STARTS_NOTHING = new Set(["echo", "printf", "pgrep", "pkill", "grep", "pip", "pip3", "which"]);
const SOMETIMES_RUNS = new Set(["If", "Case", "For", "ArithmeticFor", "While", "Function"]);

interface Scope {
  env: Environment;
  depth: number;
  /** Inside a branch or a loop, where an assignment may or may not happen. */
  uncertain: boolean;
  found(command: Command): void;
}

/** Those that are `wanted`, each with its variables as they stand when it starts. */
export function commandsOf(
  container: Container,
  configMaps: ConfigMaps,
  wanted: (argv: readonly string[]) => boolean,
): Command[] {
  const commands: Command[] = [];
  const { argv, env } = entryOf(container, configMaps);
  const found = (command: Command): void => {
    if (wanted(command.argv)) commands.push({ ...command, env: command.env.copy() });
  };
  run(argv, { env, depth: 0, uncertain: false, found });
  return commands;
}

/** The container's `command` and `args`, as the kubelet hands them over. */
export function entryOf(container: Container, configMaps: ConfigMaps): Command {
  const env = environmentOf(container, configMaps);
  const words = [container.command ?? [], container.args ?? []].flat();
  return { argv: words.map((word) => env.substitute(String(word))), env, inScript: false };
}

function run(argv: string[], scope: Scope): void {
  if (STARTS_NOTHING.has(basename(argv[0] ?? ""))) return;
  // A container with only `args` may be handing `-c` to an image whose entrypoint is a shell.
  const shell = argv.findIndex((word) => SHELL.test(basename(word)));
  const dashC = argv.findIndex((word, at) => at > shell && /^-[a-z]*c[a-z]*$/.test(word));
  if (dashC < 0 || (shell < 0 && dashC > 0)) {
    scope.found({ argv, env: scope.env, inScript: scope.depth > 0 });
    return;
  }
  const [script = "", ...positional] = argv.slice(argv[dashC + 1] === "--" ? dashC + 2 : dashC + 1);
  const env = scope.env.copy();
  for (const [position, value] of positional.entries()) env.set(String(position), value);
  env.set("@", positional.slice(1).join(ITEM));
  runScript(script, { ...scope, env });
}

function runScript(script: string, scope: Scope): void {
  if (scope.depth < MAX_NESTED_SHELLS && script.length <= MAX_SCRIPT)
    walk(parse(script), { ...scope, depth: scope.depth + 1 });
}

function walk(node: SyntaxNode, scope: Scope): void {
  if (node.type === "Command") {
    runSimple(node, scope);
  } else if (node.type === "AndOr") {
    // `a && X=1` is how scripts chain steps, but `[ test ] && X=1` and `a || X=1` are branches.
    const [first] = node.commands;
    const tests = first?.type === "TestCommand" || /^(\[|test)$/.test(nameOf(first));
    const uncertain = scope.uncertain || tests || node.operators.includes("||");
    for (const command of node.commands) walk(command, command === first ? scope : { ...scope, uncertain });
  } else if (node.type !== "Word") {
    if (node.type === "For") scope.env.set(node.name.value, UNKNOWN_TEXT);
    const inner = SOMETIMES_RUNS.has(node.type) ? { ...scope, uncertain: true } : scope;
    if (node.type === "Function") inner.env = withUnknownArguments(scope.env);
    forEachChild(node, (child) => walk(child, inner));
  }
}

function nameOf(node: SyntaxNode | undefined): string {
  return (node?.type === "Command" && node.name?.value) || "";
}

/** A function may be called at any later point, with anything. */
function withUnknownArguments(env: Environment): Environment {
  const copy = env.copy();
  for (const name of "@123456789") copy.set(name, UNKNOWN_TEXT);
  copy.isOpen = true;
  return copy;
}

function runSimple(command: ShellCommand, scope: Scope): void {
  const assignments = [...command.prefix, ...command.args].filter((node) => node.type === "Assignment");
  const words = [command.name ?? [], command.args.filter((node) => node.type === "Word")].flat();
  const argv = words.flatMap((word) => expandFields(word, scope.env));
  const [program = "", file = ""] = argv;

  if (/^(|export|declare|readonly|local)$/.test(program)) {
    for (const assignment of assignments)
      scope.env.set(assignment.name, scope.uncertain ? UNKNOWN_TEXT : assigned(assignment, scope.env));
  } else if (program === "eval") {
    runScript(argv.slice(1).join(" "), scope);
  } else if (program === "source" || program === ".") {
    if (basename(file) !== "activate") scope.env.isOpen = true;
  } else {
    const env = assignments.length > 0 ? scope.env.copy() : scope.env;
    for (const assignment of assignments) env.set(assignment.name, assigned(assignment, env));
    run(argv, { ...scope, env });
  }
}

function assigned({ name, value, append, index }: Assignment, env: Environment): string {
  if (index) return UNKNOWN_TEXT;
  const before = append ? (env.get(name) ?? "") : "";
  if (value.type === "Word") return before + expandText(value, env);
  return [before || [], value.elements.flatMap((word) => expandFields(word, env))].flat().join(ITEM);
}

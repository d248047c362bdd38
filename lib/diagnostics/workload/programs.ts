// Which program a container runs: by its command line, or failing that by its image.
import { basename } from "node:path/posix";
import type { Container } from "../../cluster/kube/objects.ts";
import { CommandLine } from "./command-line.ts";
import { type Command, commandsOf, entryOf } from "./commands.ts";
import type { ConfigMaps } from "./environment.ts";

export type Program =
  | "vllm"
  | "sglang"
  | "trtllm"
  | "simulator"
  | "dynamo.vllm"
  | "dynamo.sglang"
  | "dynamo.trtllm"
  | "dynamo.mocker"
  | "dynamo.frontend"
  | "routing-sidecar";

export interface Launch {
  program: Program;
  line: CommandLine;
  container: Container;
  /** The command or image that identified the program. */
  from: string;
  /** Only the image's name suggests it. */
  isGuess: boolean;
  /** Whether one more item in the container's `args` would reach the program. */
  takesArgs: boolean;
}

/** The word or two after which a program's own arguments start. */
const COMMANDS: Record<string, Program> = {
  "vllm serve": "vllm",
  "vllm.entrypoints.cli.main serve": "vllm",
  "-m vllm.entrypoints.openai.api_server": "vllm",
  "sglang serve": "sglang",
  "-m sglang.launch_server": "sglang",
  "trtllm-serve serve": "trtllm",
  "trtllm-serve": "trtllm",
  "-m dynamo.vllm": "dynamo.vllm",
  "-m dynamo.sglang": "dynamo.sglang",
  "-m dynamo.trtllm": "dynamo.trtllm",
  "-m dynamo.mocker": "dynamo.mocker",
  "-m dynamo.frontend": "dynamo.frontend",
};

/** Images whose entrypoint is the program itself, so that `args` are all of its flags. */
const ENTRYPOINTS: [RegExp, Program][] = [
  [/llm-d-inference-sim$/, "simulator"],
  [/(routing|disagg)-sidecar$/, "routing-sidecar"],
  [/vllm-openai(-\w+)?$|vllm-cpu-release-repo$/, "vllm"],
];

/** These tell llm-d's routing sidecar where a mirror has renamed its image. */
const SIDECAR_FLAG = /^--(secure-proxy|decoder-use-tls|(kv-)?connector=nixlv2)(=|$)/;

const HINTS: [RegExp, Program | undefined][] = [
  [/router|exporter|proxy|frontend|operator/, undefined],
  [/dynamo.*sglang/, "dynamo.sglang"],
  [/dynamo.*(tensorrt|trtllm)/, "dynamo.trtllm"],
  [/dynamo.*vllm/, "dynamo.vllm"],
  [/sglang/, "sglang"],
  [/vllm|llm-d-(cuda|rocm|xpu|hpu|cpu|aws)$/, "vllm"],
];

/** An engine's image is also used for cache servers, downloads, benchmarks and pods that only wait. */
const OTHER_WORK =
  /^(sleep|tail|lmcache(_server|_controller)?|hf|huggingface-cli|vllm (bench|run-batch)|trtllm-serve (disaggregated|mm_embedding)\w*)( |$)/;
const HOUSEKEEPING = /^(set|cd|mkdir|true|ulimit)( |$)/;

export function launchesOf(container: Container, configMaps: ConfigMaps): Launch[] {
  const commands = commandsOf(container, configMaps, (argv) => startOf(argv) >= 0);
  const launches = commands.map((command) => byCommand(command, container));
  if (launches.length > 0) return launches;
  const guesses = byImage(entryOf(container, configMaps), container);
  return guesses.some(({ isGuess }) => isGuess) && doesOtherWork(container, configMaps) ? [] : guesses;
}

function doesOtherWork(container: Container, configMaps: ConfigMaps): boolean {
  const lines = commandsOf(container, configMaps, () => true)
    .map(({ argv }) => pairAt(argv, 0))
    .filter((line) => !HOUSEKEEPING.test(line));
  return lines.length > 0 && lines.every((line) => OTHER_WORK.test(line));
}

function pairAt(argv: readonly string[], at: number): string {
  return `${basename(argv[at] ?? "")} ${argv[at + 1]}`;
}

/** The key of `COMMANDS` that starts at this word. */
function commandAt(argv: readonly string[], at: number): string | undefined {
  const pair = pairAt(argv, at);
  if (OTHER_WORK.test(pair)) return undefined;
  return [pair, basename(argv[at] ?? "")].find((words) => Object.hasOwn(COMMANDS, words));
}

/** Searching skips whatever wraps the program: `exec`, `env`, `tini --`, `uv run`, a profiler. */
function startOf(argv: readonly string[]): number {
  return argv.findIndex((_, at) => commandAt(argv, at));
}

function byCommand({ argv, env, inScript }: Command, container: Container): Launch {
  const start = startOf(argv);
  for (const word of argv.slice(0, start)) {
    const [, name, value = ""] = /^(\w+)=(.*)$/s.exec(word) ?? [];
    if (name) env.set(name, value);
  }
  const words = commandAt(argv, start) ?? "";
  return {
    program: COMMANDS[words] as Program,
    line: new CommandLine(argv.slice(start + words.split(" ").length), env),
    container,
    from: `the command "${words.replace(/^-m/, "python -m")}"`,
    isGuess: false,
    takesArgs: !inScript,
  };
}

function byImage({ argv, env }: Command, container: Container): Launch[] {
  const repository = String(container.image).replace(/(:[^/@]*)?(@.*)?$/, "");
  const matching = <T>(table: [RegExp, T][]): T | undefined =>
    table.find(([pattern]) => pattern.test(repository))?.[1];
  const entrypoint = argv.some((word) => SIDECAR_FLAG.test(word)) ? "routing-sidecar" : matching(ENTRYPOINTS);
  const program = entrypoint ?? matching(HINTS);
  if (!program) return [];

  // The sidecar's and the simulator's images hold one program, whatever the command calls it.
  const isGuess = !entrypoint || (program === "vllm" && Boolean(container.command));
  const hidden = isGuess
    ? `container ${container.name} starts the server in a way that its spec does not show`
    : undefined;
  const args = argv.slice(container.command ? 1 : 0);
  // What follows a script's name is the script's business, and may not be the model.
  const firstFlag = args.findIndex((word) => word.startsWith("--"));
  const flags = isGuess ? args.slice(firstFlag < 0 ? args.length : firstFlag) : args;
  const line = new CommandLine(flags, env, hidden);
  return [{ program, line, container, from: `the image ${container.image}`, isGuess, takesArgs: !isGuess }];
}

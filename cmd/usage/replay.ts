import { InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { parseDuration } from "../../lib/core/duration.ts";
import { parseQuantity } from "../../lib/core/quantity.ts";
import { POLICY_NAMES, type PolicyName, RESPONSE_VIEWS } from "../../lib/simulation/replay/policy-names.ts";
import * as flags from "../flags.ts";
import { examples, type Root } from "./root.ts";

/** A number such as 2.5, 500k or 1M. */
function number(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = parseQuantity(text.trim().replace(/K$/, "k").replace(/x$/, ""));
    if (value >= min && value <= max) return value;
    throw new InvalidArgumentError(`Use a number from ${min} to ${max}, with no separators in it.`);
  };
}

const tokens = (min: number) => (text: string) => Math.round(number(min, 1e9)(text));

function listOf(parse: (text: string) => number): (text: string) => number[] {
  return (text) => {
    if (text.length > 256) throw new InvalidArgumentError("Use a shorter list. The pods take it in turn.");
    return text.split(",").map(parse);
  };
}

/** A bare number is refused, since `--tpot 50` would otherwise be seconds. */
function time(min: string, max: string): (text: string) => number {
  return (text) => {
    const ms = parseDuration(text);
    if (ms >= parseDuration(min) && ms <= parseDuration(max)) return ms;
    throw new InvalidArgumentError(`Use a duration with its unit, from ${min} to ${max}.`);
  };
}

const objective = <U extends string>(usage: U, help: string, byDefault: string) =>
  new Option(usage, help).argParser(time("1ms", "24h")).default(parseDuration(byDefault), byDefault);

function policies(list: string, earlier: readonly string[] = []): PolicyName[] {
  const names = [...earlier, ...list.split(",").map((name) => name.trim())] as PolicyName[];
  if (names.every((name) => POLICY_NAMES.includes(name))) return names;
  throw new InvalidArgumentError(`Use ${POLICY_NAMES.join(", ")}, or pass your own with --config-file.`);
}

export function addReplay(program: Root): void {
  program
    .command("replay")
    .description("compare routing policies and size a pool, by simulating recorded traffic; needs no cluster")
    .requiredOption(
      "-f, --filename <file>",
      "a recording, a log of requests or a Mooncake trace; - is stdin; may be repeated",
      flags.repeated,
    )
    .option("--pods <count>", "the pool's size (default: find the fewest that do)", flags.integer(1, 1000))
    .option("--capacity", "find the highest multiple of the trace's rate that --pods can serve")
    .addOption(
      new Option("--speed <multiple>", "replay at this multiple of the trace's rate")
        .argParser(number(0.001, 100_000))
        .default(1),
    )
    .addOption(objective("--ttft <duration>", "the objective for the time to first token", "5s"))
    .addOption(objective("--tpot <duration>", "the objective for the time between tokens", "50ms"))
    .addOption(new Option("--policy <list>", "only these policies").choices(POLICY_NAMES).argParser(policies))
    .option("--config-file <file>", "also compare this pool.yaml; may be repeated", flags.repeated)
    .addOption(
      new Option("--responses <shown>", "what your gateway shows this picker; NGINX shows none")
        .choices(RESPONSE_VIEWS)
        .default("bodies" as const),
    )
    .addOption(flags.output(["json"]))
    .optionsGroup("The trace:")
    .option("--model <name>", "only the requests for this model; may be repeated", flags.repeated)
    .option("--block-size <tokens>", "what each of its hash_ids stands for", flags.integer(1, 2 ** 20), 512)
    .addOption(
      new Option("--time-unit <unit>", "of times that are numbers (default: ms)").choices([
        "s",
        "ms",
      ] as const),
    )
    .option("--spread <duration>", "delay each request by up to this, for a coarse clock", flags.duration)
    .option(
      "--output-tokens <count>",
      "the length of replies that it does not give",
      flags.integer(1, 2 ** 20),
    )
    .optionsGroup("The engines (default: fitted to a recording, or else Llama 3.1 8B on an H200):")
    .option("--prefill-rate <tokens>", "prompt tokens computed in a second", number(10, 1e9))
    .option("--attention-tokens <tokens>", "how far into a prompt that rate has halved", tokens(100))
    .option("--step-time <duration>", "the fixed time of a step", time("0.01ms", "10s"))
    .option("--sequence-time <duration>", "what each request adds to a step", time("0ms", "10s"))
    .option("--context-time <duration>", "what 1,000 tokens of context add to a step", time("0ms", "10s"))
    .option(
      "--tokenize-rate <tokens>",
      "prompt tokens tokenized in a second, cached or not",
      number(100, 1e12),
    )
    .option("--overhead <duration>", "a request's fixed time outside the engine's steps", time("0ms", "1m"))
    .option(
      "--max-running <count>",
      "requests in a batch, as vLLM's --max-num-seqs",
      flags.integer(1, 100_000),
    )
    .option("--batch-tokens <tokens>", "tokens in a step, as --max-num-batched-tokens", tokens(16))
    .option("--no-async-scheduling", "choose each batch after the last has ended, as vLLM does on a CPU")
    .option(
      "--cache-tokens <list>",
      "the size of the KV cache; pods take a list in turn",
      listOf(tokens(1000)),
    )
    .option("--slowdown <list>", "1,3 makes every second pod three times slower", listOf(number(0.01, 100)))
    .option("--no-fit", "do not fit the speeds to a recording")
    .addHelpText(
      "after",
      examples(
        "replay -f traffic.jsonl",
        "replay -f traffic.jsonl --pods 8 --config-file pool.yaml",
        "replay -f traffic.jsonl --pods 16 --capacity --ttft 5s --tpot 50ms -o json",
        "replay -f traffic.jsonl --speed 2 --prefill-rate 12k --step-time 15ms --slowdown 1,3",
      ),
    )
    .action(async (options) => (await import("../replay.ts")).replay(options));
}

import { Option } from "@commander-js/extra-typings";
import { ENGINE_NAMES, MODES } from "../../lib/api/choices.ts";
import * as flags from "../flags.ts";
import { examples, OBJECT_FORMATS, type Root } from "./root.ts";

const anyInteger = flags.integer(0, Number.MAX_SAFE_INTEGER);

export function addCreate(program: Root): void {
  program
    .command("create")
    .description("create an F5EPP for an InferencePool")
    .argument("[name]", "the F5EPP's name (default: POOL-epp)")
    .requiredOption("--pool <name>", "the InferencePool to serve")
    .requiredOption("--engine <engine>", ENGINE_NAMES.join(", "))
    .option("--mode <mode>", MODES.join(", "))
    .option("--block-size <tokens>", "the model servers' KV-cache block size", anyInteger)
    .option("--nats-url <url>", "where Dynamo publishes cache events")
    .option("--tokenizer <repository>", "the tokenizer to pin")
    .option("--model-server-metrics-port <port>", "where the model servers expose metrics", anyInteger)
    .option("--replicas <count>", "picker pods: 1 or 2", anyInteger)
    .addOption(flags.dryRun())
    .addOption(flags.output(OBJECT_FORMATS))
    .option("--wait", "wait until the picker is Available")
    .addOption(
      new Option("--timeout <duration>", "how long to --wait")
        .argParser(flags.duration)
        .default(300_000, "5m"),
    )
    .addHelpText(
      "after",
      examples(
        "create --pool llama --engine vllm --wait",
        "create chat --pool llama --engine vllm --dry-run -o yaml",
      ),
    )
    .action(async (name, _, command) =>
      (await import("../create.ts")).create(name, command.optsWithGlobals()),
    );
}

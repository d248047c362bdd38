// Every command and flag. A command's code is imported only when it runs, which keeps --help fast.
import { Command, type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { ENGINE_NAMES, MODES } from "../lib/api/choices.ts";
import { PICKER_ENV, PORTS } from "../lib/api/names.ts";
import { VERSION } from "../lib/version.ts";
import * as flags from "./flags.ts";
import { print } from "./output.ts";

const OBJECT_FORMATS = ["yaml", "json", "name"] as const;
const anyInteger = flags.integer(0, Number.MAX_SAFE_INTEGER);
const port = flags.integer(0, 65535);

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  kubectl epp ${line}`).join("\n")}`;
}

export function createProgram(): CommandUnknownOpts {
  const program = new Command("kubectl epp")
    .description("Run the Endpoint Picker of a Kubernetes InferencePool.")
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("Add --help to see the usage.")
    .option("-n, --namespace <name>", "the namespace to act in")
    .option("--context <name>", "the kubeconfig context to use")
    .option("--kubeconfig <file>", "the kubeconfig to use")
    .option("--as <user>", "the user to impersonate")
    .option("--as-group <group>", "a group to impersonate; may be repeated", flags.repeated)
    .addOption(
      new Option("--request-timeout <duration>", "how long to wait for the API server; 0 is forever")
        .argParser(flags.duration)
        .default(30_000, "30s"),
    )
    .addHelpText("after", examples("demo", "create --pool llama --engine vllm --wait", "status -A"));

  program
    .command("demo")
    .description("compare the picker with round robin on simulated pods; needs no cluster")
    .addOption(
      new Option("--duration <duration>", "how long new conversations keep starting")
        .argParser(flags.duration)
        .default(10_000, "10s"),
    )
    .option("--pods <count>", "simulated pods on each side", flags.integer(1, 64), 8)
    .addOption(flags.output(["json"]))
    .addHelpText("after", examples("demo", "demo --duration 30s -o json"))
    .action(async (options) => (await import("./demo.ts")).demo(options));

  program
    .command("install")
    .description("install the F5EPP CRD")
    .requiredOption("--crds-only", "install the CRD alone; the controller is run with watch")
    .addOption(flags.dryRun())
    .addOption(flags.output(OBJECT_FORMATS))
    .addHelpText("after", examples("install --crds-only", "install --crds-only --dry-run > crd.yaml"))
    .action(async (_, command) => (await import("./install.ts")).install(command.optsWithGlobals()));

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
      (await import("./create.ts")).create(name, command.optsWithGlobals()),
    );

  program
    .command("render")
    .description("validate F5EPP manifests and print their children; needs no cluster")
    .requiredOption(
      "-f, --filename <path>",
      "a file, a folder, or - for stdin; may be repeated",
      flags.repeated,
    )
    .option("-R, --recursive", "also read folders inside folders")
    .addOption(flags.pickerImage())
    .addOption(flags.output(OBJECT_FORMATS).default("yaml" as const))
    .addHelpText("after", examples("render -f epp.yaml", "render -f manifests -R -o name"))
    .action(async (_, command) => (await import("./render.ts")).render(command.optsWithGlobals()));

  program
    .command("reconcile")
    .description("bring F5EPPs' children and status up to date, once")
    .argument("[name]", "one F5EPP (default: all)")
    .addOption(flags.allNamespaces())
    .addOption(flags.selector())
    .addOption(flags.pickerImage())
    .addOption(flags.takeOver())
    .option("--dry-run", "print what would change, as a diff")
    .addHelpText("after", examples("reconcile -A", "reconcile llama-epp --dry-run"))
    .action(async (name, _, command) =>
      (await import("./reconcile.ts")).reconcileOnce(name, command.optsWithGlobals()),
    );

  program
    .command("watch")
    .description("keep reconciling, as a controller")
    .addOption(flags.allNamespaces())
    .addOption(flags.pickerImage())
    .addOption(flags.takeOver())
    .addOption(flags.logLevel())
    .addHelpText("after", examples("watch -n llm", "watch -A --picker-image kubectl-epp:dev"))
    .action(async (_, command) => (await import("./watch.ts")).watch(command.optsWithGlobals()));

  program
    .command("status")
    .description("show F5EPPs and their state")
    .argument("[name]", "one F5EPP (default: all)")
    .addOption(flags.allNamespaces())
    .addOption(flags.selector())
    .addOption(flags.output([...OBJECT_FORMATS, "wide"]))
    .option("-w, --watch", "keep printing changes")
    .addHelpText("after", examples("status -A -o wide", "status llama-epp -w"))
    .action(async (name, _, command) =>
      (await import("./status.ts")).status(name, command.optsWithGlobals()),
    );

  program
    .command("serve")
    .description("be the picker: answer a gateway over Envoy's ext_proc")
    .addOption(new Option("--pool-name <name>", "the InferencePool to follow").env(PICKER_ENV.poolName))
    .addOption(new Option("--pool-namespace <name>", "its namespace").env(PICKER_ENV.poolNamespace))
    .addOption(new Option("--endpoints <list>", "IP:PORT,... to use with no cluster").conflicts("poolName"))
    .addOption(
      new Option("--engine <engine>", "the model servers' engine (default: vllm)").choices(ENGINE_NAMES),
    )
    .addOption(
      new Option("--config-file <file>", "a pool.yaml: plugins and weights").env(PICKER_ENV.poolConfig),
    )
    .addOption(
      new Option("--epp-config <file>", "an epp.yaml: engine and scraping").env(PICKER_ENV.eppConfig),
    )
    .option("--bind <address>", "the address to listen on (default: all)")
    .option("--grpc-port <port>", "for ext_proc", port, PORTS.extProc)
    .option("--grpc-health-port <port>", "for gRPC health checks", port, PORTS.health)
    .option("--metrics-port <port>", "for Prometheus", port, PORTS.metrics)
    .addOption(
      new Option("--body-mode <mode>", "how a gateway sends bodies, if it does not say so itself")
        .choices(["FULL_DUPLEX_STREAMED", "BUFFERED"] as const)
        .env("EPP_BODY_MODE")
        .default("FULL_DUPLEX_STREAMED" as const),
    )
    .addOption(flags.logLevel())
    .addHelpText(
      "after",
      examples(
        "serve --pool-name llama --pool-namespace llm",
        "serve --endpoints 127.0.0.1:8000,127.0.0.1:8001 --engine vllm",
      ),
    )
    .action(async (_, command) => (await import("./serve.ts")).serve(command.optsWithGlobals()));

  program
    .command("version")
    .description("print the version")
    .addOption(flags.output(["json"]))
    .action(({ output }) => print(output ? JSON.stringify({ version: VERSION }) : `kubectl-epp ${VERSION}`));

  return program;
}

import { type Command, InvalidArgumentError, Option, type OptionValues } from "@commander-js/extra-typings";
import { ENGINE_NAMES, MODES } from "../../lib/cluster/api/choices.ts";
import { PICKER_ENV, PORTS } from "../../lib/cluster/api/names.ts";
import { SHIM_PORT } from "../../lib/picker/server/shim/connection.ts";
import * as flags from "../flags.ts";
import { boolean, withConnectionFlags } from "./connection.ts";
import { withRenderingFlags } from "./rendering.ts";
import { examples, type Root } from "./root.ts";

const port = flags.integer(0, 65535);

const shutdownDelay = (byDefault: string) =>
  new Option(
    "--shutdown-delay <duration>",
    `how long to take new requests after SIGTERM (default: ${byDefault})`,
  )
    .argParser(flags.duration)
    .env("EPP_SHUTDOWN_DELAY");

export function addServe(program: Root): void {
  addProxy(program);
  addPicker(program);
  addShim(program);
}

function priority(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, name, value] = /^([^=]+)=(-?\d{1,9})$/.exec(text) ?? [];
  if (name) return { ...earlier, [name]: Number(value) };
  throw new InvalidArgumentError("Use NAME=INTEGER, such as batch=-1.");
}

/** The flags that `serve` and `proxy` share. The return type is left to inference, which types them. */
function withPickerFlags<A extends unknown[], O extends OptionValues, G extends OptionValues>(
  command: Command<A, O, G>,
  defaultEngine: string,
) {
  return withRenderingFlags(command)
    .addOption(new Option("--pool-name <name>", "the InferencePool to follow").env(PICKER_ENV.poolName))
    .addOption(new Option("--pool-namespace <name>", "its namespace").env(PICKER_ENV.poolNamespace))
    .addOption(
      new Option("--endpoints <list>", "HOST:PORT or URL,... to use with no cluster").conflicts("poolName"),
    )
    .addOption(
      new Option("--endpoints-file <file>", "the same, one on each line; read again as it changes").conflicts(
        "poolName",
      ),
    )
    .addOption(
      new Option("--priority <name=number>", "with no cluster, an objective's priority; may be repeated")
        .argParser(priority)
        .conflicts("poolName"),
    )
    .addOption(
      new Option("--engine <engine>", `the model servers' engine (default: ${defaultEngine})`).choices(
        ENGINE_NAMES,
      ),
    )
    .addOption(
      new Option("--mode <mode>", "whether prefill has pods of its own (default: aggregated)").choices(MODES),
    )
    .option("--block-size <tokens>", "the engine's KV cache block", flags.integer(1, 2 ** 20))
    .option("--nats-url <url>", "where Dynamo publishes its cache events")
    .option("--tokenizer <repository>", "a Hugging Face repository (default: the model that the pods name)")
    .option("--tokenizer-path <folder>", "a local tokenizer instead")
    .addOption(
      new Option("--config-file <file>", "a pool.yaml: plugins and weights").env(PICKER_ENV.poolConfig),
    )
    .addOption(
      new Option("--epp-config <file>", "an epp.yaml: engine and scraping").env(PICKER_ENV.eppConfig),
    )
    .addOption(shutdownDelay("5s, or 0s with --endpoints"))
    .addOption(flags.logLevel())
    .addOption(new Option("--log-file <file>", "write the log here as well").env("EPP_LOG_FILE"))
    .addOption(
      new Option("--access-log <file>", "write a JSON line for each request here; - is stdout").env(
        "EPP_ACCESS_LOG",
      ),
    )
    .addOption(
      new Option("--record <file>", "record the traffic here for replay, with no prompts").env("EPP_RECORD"),
    );
}

function addProxy(program: Root): void {
  withPickerFlags(program.command("proxy"), "discovered")
    .description("put model servers behind one OpenAI- and Anthropic-compatible URL, with no gateway")
    .addOption(
      new Option(
        "--text-only",
        "compare prompts as text: load no tokenizer and follow no cache events",
      ).conflicts(["tokenizer", "tokenizerPath", "renderer"]),
    )
    .option("--bind <address>", "the address to listen on; 0.0.0.0 lets other machines in", "127.0.0.1")
    .addOption(flags.memory("2Gi"))
    .option("--port <port>", "for clients", port, 8080)
    .option("--metrics-port <port>", "for Prometheus on another machine (default: none)", port)
    .addHelpText(
      "after",
      examples(
        "proxy --endpoints http://gpu1:8000,http://gpu2:8000,localhost:8001",
        "proxy --endpoints-file servers.txt --access-log -",
        "proxy --pool-name llama -n llm --bind 0.0.0.0",
      ),
    )
    .action(async (_, command) => (await import("../proxy.ts")).proxy(command.optsWithGlobals()));
}

function addPicker(program: Root): void {
  withPickerFlags(program.command("serve"), "vllm")
    .description("be the picker: answer a gateway over Envoy's ext_proc")
    .addOption(flags.memory())
    .addOption(flags.trust())
    .option("--bind <address>", "the address to listen on (default: all)")
    .option("--grpc-port <port>", "for ext_proc", port, PORTS.extProc)
    .option("--grpc-health-port <port>", "for gRPC health checks", port, PORTS.health)
    .option("--metrics-port <port>", "for Prometheus", port, PORTS.metrics)
    .option(
      "--secure-serving [bool]",
      "refuse plaintext on the ext_proc port, which takes TLS anyway",
      boolean,
    )
    .option("--cert-path <dir>", "holds tls.crt and tls.key, reloaded on change (default: self-signed)")
    .addOption(
      new Option(
        "--client-ca-file <file>",
        "pick only for callers with a certificate from these authorities",
      ).env("EPP_CLIENT_CA_FILE"),
    )
    .addOption(
      new Option("--leader-elect [bool]", "of several replicas, let the holder of a Lease do the picking")
        .argParser(boolean)
        .conflicts(["endpoints", "endpointsFile"]),
    )
    .addOption(
      new Option("--body-mode <mode>", "how a gateway sends bodies, if it does not say so itself")
        .choices(["FULL_DUPLEX_STREAMED", "BUFFERED"] as const)
        .env("EPP_BODY_MODE")
        .default("FULL_DUPLEX_STREAMED" as const),
    )
    .addHelpText(
      "after",
      examples(
        "serve --pool-name llama --pool-namespace llm",
        "serve --endpoints 127.0.0.1:8000,127.0.0.1:8001 --engine vllm",
      ),
    )
    .action(async (_, command) => (await import("../serve.ts")).serve(command.optsWithGlobals()));
}

function addShim(program: Root): void {
  withConnectionFlags(program.command("shim"))
    .description("let NGINX, or any proxy that speaks only HTTP, ask a picker")
    .option("--endpoint-picker-ca-file <file>", "verify pickers against these PEM certificates")
    .option("--endpoint-picker-tls-server-name <name>", "the name to verify (default: the picker's host)")
    .option("--target <host:port>", "the one picker to ask, whatever X-EPP-Host and X-EPP-Port say")
    .option("--bind <address>", "the address to listen on; beyond loopback it needs --target", "127.0.0.1")
    .option("--port <port>", "the port to listen on", port, SHIM_PORT)
    .addOption(flags.durationOption("--timeout <duration>", "how long to wait for a picker's answer", "55s"))
    .addOption(flags.memory())
    .addOption(shutdownDelay("5s"))
    .addOption(flags.logLevel())
    .addHelpText(
      "after",
      examples(
        "shim",
        "shim --endpoint-picker-ca-file ca.crt",
        "shim --bind 0.0.0.0 --target 127.0.0.1:9002 --endpoint-picker-disable-tls",
      ),
    )
    .action(async (options) => (await import("../shim.ts")).shim(options));
}

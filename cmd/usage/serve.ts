import { Option } from "@commander-js/extra-typings";
import { ENGINE_NAMES } from "../../lib/api/choices.ts";
import { PICKER_ENV, PORTS } from "../../lib/api/names.ts";
import * as flags from "../flags.ts";
import { boolean } from "./connection.ts";
import { examples, type Root } from "./root.ts";

const port = flags.integer(0, 65535);

export function addServe(program: Root): void {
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
    .option(
      "--secure-serving [bool]",
      "refuse plaintext on the ext_proc port, which takes TLS anyway",
      boolean,
    )
    .option("--cert-path <dir>", "holds tls.crt and tls.key, reloaded on change (default: self-signed)")
    .addOption(
      new Option("--leader-elect [bool]", "of several replicas, let the holder of a Lease do the picking")
        .argParser(boolean)
        .conflicts("endpoints"),
    )
    .addOption(
      new Option("--body-mode <mode>", "how a gateway sends bodies, if it does not say so itself")
        .choices(["FULL_DUPLEX_STREAMED", "BUFFERED"] as const)
        .env("EPP_BODY_MODE")
        .default("FULL_DUPLEX_STREAMED" as const),
    )
    .addOption(flags.logLevel())
    .addOption(new Option("--log-file <file>", "write the log here as well").env("EPP_LOG_FILE"))
    .addHelpText(
      "after",
      examples(
        "serve --pool-name llama --pool-namespace llm",
        "serve --endpoints 127.0.0.1:8000,127.0.0.1:8001 --engine vllm",
      ),
    )
    .action(async (_, command) => (await import("../serve.ts")).serve(command.optsWithGlobals()));
}

import { InvalidArgumentError } from "@commander-js/extra-typings";
import { ENGINE_NAMES, MODES } from "../../lib/cluster/api/choices.ts";
import type { WorkloadName } from "../../lib/diagnostics/create/read.ts";
import * as flags from "../flags.ts";
import { withRenderingFlags } from "./rendering.ts";
import { examples, OBJECT_FORMATS, type Root } from "./root.ts";

const anyInteger = flags.integer(0, Number.MAX_SAFE_INTEGER);

export function addCreate(program: Root): void {
  withRenderingFlags(program.command("create"))
    .description("create an F5EPP, or with --from all that a model server needs")
    .argument("[name]", "the F5EPP's name (default: POOL-epp)")
    .option("--from <kind/name>", "read the settings from this workload, and create its pool too", workload)
    .option(
      "-f, --filename <path>",
      "find the workload in this file or folder, or - for stdin; may be repeated",
      flags.repeated,
    )
    .option("--pool <name>", "the InferencePool to serve (default with --from: the workload's name)")
    .option("--engine <engine>", ENGINE_NAMES.join(", "))
    .option("--mode <mode>", MODES.join(", "))
    .option("--block-size <tokens>", "the model servers' KV-cache block size", anyInteger)
    .option("--nats-url <url>", "where Dynamo publishes cache events")
    .option("--tokenizer <repository>", "the tokenizer to pin")
    .option("--hf-token-secret <name[:key]>", "the Secret with a Hugging Face token", secretKey)
    .option("--model-server-metrics-port <port>", "where the model servers expose metrics", anyInteger)
    .option("--replicas <count>", "picker pods: 1 or 2", anyInteger)
    .option("--selector <labels>", "with --from: the pool's pods, as KEY=VALUE,...", labels)
    .option("--target-port <port>", "with --from: where the pods take requests", flags.integer(1, 65535))
    .option(
      "--gateway <[namespace/]name>",
      "create an HTTPRoute on this Gateway, and the policies that it needs",
      gateway,
    )
    .option("--hostname <host>", "with --gateway: a host name for the route; may be repeated", flags.repeated)
    .option(
      "--path-prefix <prefix>",
      "with --gateway: serve the model under this path (default: /, or /POOL if that is taken)",
      pathPrefix,
    )
    .option("--gateway-class <name>", "with --gateway: its class, if the Gateway cannot be read")
    .option("--force", "with --from: create even what doctor would reject")
    .addOption(flags.dryRun())
    .addOption(flags.output(OBJECT_FORMATS))
    .option("--wait", "wait until the picker is Available")
    .addOption(flags.durationOption("--timeout <duration>", "how long to --wait", "5m"))
    .addHelpText(
      "after",
      examples(
        "create --from deployment/llama --gateway inference --wait",
        "create --from lws/qwen --gateway inference --path-prefix /qwen",
        "create --pool llama --engine vllm --wait",
        "create chat --pool llama --engine vllm --dry-run -o yaml",
      ),
    )
    .action(async (name, _, command) => {
      const { renderingFrom } = await import("../tokenizer-flags.ts");
      const options = command.optsWithGlobals();
      const given = { ...options, rendering: await renderingFrom(options) };
      const { from, pool, engine } = given;
      const { create, createFrom, createRoute } = await import("../create.ts");
      const { adviceOnKinds, sourceKind } = await import("../../lib/diagnostics/create/read.ts");
      if ((given.hostname || given.pathPrefix || given.gatewayClass) && !given.gateway)
        command.error(
          "error: --hostname, --path-prefix and --gateway-class are for the route; add --gateway",
        );
      const kind = from && sourceKind(from.kind)?.kind;
      if (from && !kind)
        command.error(`error: --from cannot read a ${from.kind}; ${adviceOnKinds(from.kind)}`);
      if (from || given.filename)
        return createFrom(name, from && kind ? { ...from, kind } : undefined, given);
      if (given.selector || given.targetPort)
        command.error("error: --selector and --target-port go with --from; add it, or drop them");
      if (given.gateway && (pool === undefined || engine !== undefined || name))
        command.error("error: --gateway goes with --from, or with --pool alone to add a route to that pool");
      if (given.gateway && pool !== undefined) return createRoute(pool, given);
      if (pool !== undefined && engine !== undefined) return create(name, { ...given, pool, engine });
      const missing = pool === undefined ? "--pool <name>" : "--engine <engine>";
      command.error(
        `error: required option '${missing}' not specified; give it, or use --from deployment/NAME`,
      );
    });
}

function workload(text: string): WorkloadName {
  const [, kind = "deployment", name] = /^(?:([\w.-]+)\/)?([^/]+)$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Use KIND/NAME, such as deployment/llama or lws/llama.");
  return { kind, name };
}

function pathPrefix(text: string): string {
  if (/^(\/[\w~-][\w.~-]*)*\/?$/.test(text) && text !== "") return text.replace(/(.)\/$/, "$1");
  throw new InvalidArgumentError("Use a path such as /llama.");
}

function secretKey(text: string): { name: string; key?: string } {
  const [, name, key] = /^([^:]+)(?::(.+))?$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Use NAME or NAME:KEY.");
  return { name, key };
}

function gateway(text: string): { namespace?: string; name: string } {
  const [, namespace, name] = /^(?:([a-z0-9-]+)\/)?([a-z0-9.-]+)$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Use NAME or NAMESPACE/NAME.");
  return { namespace, name };
}

function labels(text: string): Record<string, string> {
  const pairs = text.split(",").map((pair) => /^([\w./-]+)==?([\w.-]*)$/.exec(pair.trim())?.slice(1));
  if (pairs.includes(undefined))
    throw new InvalidArgumentError("A pool selects only by equality: use KEY=VALUE,KEY=VALUE.");
  return Object.fromEntries(pairs as string[][]);
}

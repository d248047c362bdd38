import { Command } from "@commander-js/extra-typings";
import * as flags from "../flags.ts";

export const OBJECT_FORMATS = ["yaml", "json", "name"] as const;

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  kubectl epp ${line}`).join("\n")}`;
}

/** The return type is left to inference, which carries the global flags into each command. */
export function createRoot() {
  return new Command("kubectl epp")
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
      flags.durationOption(
        "--request-timeout <duration>",
        "how long to wait for the API server; 0 is forever",
        "30s",
      ),
    )
    .addHelpText("after", examples("demo", "create --pool llama --engine vllm --wait", "status -A"));
}

export type Root = ReturnType<typeof createRoot>;

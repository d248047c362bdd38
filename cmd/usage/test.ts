import { InvalidArgumentError } from "@commander-js/extra-typings";
import * as flags from "../flags.ts";
import { examples, type Root } from "./root.ts";

/** People paste the base URL of an OpenAI client, or a whole endpoint. */
function baseUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw new InvalidArgumentError("Use an http or https URL.");
  return url.origin + url.pathname.replace(/(\/v1(\/.*)?|\/)$/, "");
}

export function addTest(program: Root): void {
  program
    .command("test")
    .description("send three one-token requests through the gateway, and name the hop that breaks")
    .argument("[name]", "the F5EPP, or a pool with another picker (default: the only one)")
    .option(
      "--url <url>",
      "send them here, and not to the pool's Gateway; without a name, no cluster is read",
      baseUrl,
    )
    .option("--model <name>", "the model to ask for (default: the one that the pods serve)")
    .option("-H, --header <header>", 'a header to send, as "Name: value"; may be repeated', flags.repeated)
    .option("--insecure", "do not verify the gateway's certificate")
    .addOption(flags.durationOption("--timeout <duration>", "how long to wait for each answer", "30s"))
    .addOption(flags.output(["json", "yaml"]))
    .addHelpText(
      "after",
      examples("test -n llm", "test chat --url https://llm.example.com", "test chat -o json"),
    )
    .action(async (name, _, command) => (await import("../test.ts")).test(name, command.optsWithGlobals()));
}

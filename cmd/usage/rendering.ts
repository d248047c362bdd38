import { type Command, Option, type OptionValues } from "@commander-js/extra-typings";

/** All but the last two are named as the engines name them, so that they can be copied over. */
export function withRenderingFlags<
  Args extends unknown[],
  Opts extends OptionValues,
  Global extends OptionValues,
>(command: Command<Args, Opts, Global>) {
  return command
    .option("--revision <revision>", "the tokenizer's branch, tag or commit (default: main)")
    .option("--chat-template <file>", "the engine's template, if it is not the model's own")
    .option("--default-chat-template-kwargs <json>", "the engine's default arguments for the template")
    .addOption(
      new Option("--chat-template-content-format <format>", "as the engine's flag").choices([
        "auto",
        "string",
        "openai",
      ]),
    )
    .option("--tokenizer-mode <mode>", "as the engine's flag")
    .option("--renderer <url>", "ask this engine for each prompt's tokens; pods asks the pool's own")
    .option("--render-timeout <duration>", "how long a pick waits for the renderer (default: 1s)");
}

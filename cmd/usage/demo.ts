import { Option } from "@commander-js/extra-typings";
import * as flags from "../flags.ts";
import { examples, type Root } from "./root.ts";

export function addDemo(program: Root): void {
  program
    .command("demo")
    .description("compare the picker with round robin on simulated pods; needs no cluster")
    .addOption(
      flags.durationOption("--duration <duration>", "how long new conversations keep starting", "10s"),
    )
    .option("--pods <count>", "simulated pods on each side", flags.integer(1, 64), 8)
    .addOption(flags.output(["json"]))
    .addOption(
      new Option("--tui", "watch one pool in the terminal UI, and inject faults").conflicts([
        "duration",
        "output",
      ]),
    )
    .addHelpText("after", examples("demo", "demo --duration 2s -o json", "demo --tui"))
    .action(async (options) =>
      options.tui
        ? (await import("../demo-tui.ts")).demoTui(options)
        : (await import("../demo.ts")).demo(options),
    );
}

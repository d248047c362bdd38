#!/usr/bin/env -S bun --no-env-file --config=/dev/null
import { CommanderError } from "@commander-js/extra-typings";
import { Failure } from "../lib/core/failure.ts";
import { note } from "./output.ts";
import { createProgram } from "./program.ts";

async function run(args: string[]): Promise<number> {
  // kubectl reads -o=json as -o json, where commander would keep the "=".
  const words = args.flatMap((arg) => /^(-[a-zA-Z])=(.*)$/s.exec(arg)?.slice(1) ?? arg);
  try {
    await createProgram().parseAsync(words, { from: "user" });
    return 0;
  } catch (error) {
    // Commander has already printed its help or its complaint.
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    if (!(error instanceof Failure)) {
      note(
        `error: this is a bug in kubectl-epp; please report it\n${error instanceof Error ? error.stack : error}`,
      );
      return 2;
    }
    note(error.message.replace(/^/gm, "error: "));
    return error.exitCode;
  }
}

// A reader such as `head` may leave before the output ends.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 2));
// Losing its log is no reason for a picker to stop.
process.stderr.on("error", () => {});

const exitCode: number = await run(process.argv.slice(2));
// Exiting drops whatever a slow reader has not taken yet.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise<void>((flushed) => stream.end(flushed))),
);
process.exit(exitCode);

import { printable } from "../lib/print/text.ts";

/** A result, for stdout. */
export function print(text: string): void {
  if (text) process.stdout.write(`${printable(text)}\n`);
}

/** Progress, a warning or an error, for stderr. */
export function note(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

import { type Line, painted, plain, wantsColor } from "../lib/ui/print/style.ts";
import { printable } from "../lib/ui/print/text.ts";

/** A result, for stdout. */
export function print(text: string): void {
  if (text) process.stdout.write(`${printable(text)}\n`);
}

/** A result in colour, where stdout takes it. */
export function printStyled(lines: readonly Line[]): void {
  const show = wantsColor(process.stdout) ? painted : plain;
  process.stdout.write(lines.map((line) => `${show(line).trimEnd()}\n`).join(""));
}

/** The width to wrap prose at. Piped text is left whole. */
export function outputWidth(): number {
  return (process.stdout.isTTY && process.stdout.columns) || Number.POSITIVE_INFINITY;
}

/** Progress, a warning or an error, for stderr. */
export function note(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export const warn = (message: string): void => note(`warning: ${message}`);

/** Whether a full-screen view can be drawn, and can read keys. */
export function hasTerminal(): boolean {
  return Boolean(process.stdin.isTTY && process.stdout.isTTY) && process.env.TERM !== "dumb";
}

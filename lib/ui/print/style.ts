// Colour is kept apart from text until the last moment, so that text can be escaped and colour cannot be forged.
import { styleText } from "node:util";
import { printable } from "./text.ts";

const TONES = {
  good: "green",
  warn: "yellow",
  bad: "red",
  accent: "cyan",
  dim: "dim",
  bold: "bold",
  inverse: "inverse",
} as const;

export type Tone = keyof typeof TONES;

export interface Span {
  text: string;
  tone?: Tone;
}

/** One row of a terminal. A newline inside it is shown as a space. */
export type Line = readonly (string | Span)[];

const toned =
  (tone: Tone) =>
  (text: string): Span => ({ text, tone });

export const good = toned("good");
export const warn = toned("warn");
export const bad = toned("bad");
export const accent = toned("accent");
export const dim = toned("dim");
export const bold = toned("bold");

/** The line's text as it will be shown: safe for a terminal, and so of a known width. */
export function spansOf(line: Line): Span[] {
  return line.map((part) => {
    const { text, tone } = typeof part === "string" ? { text: part, tone: undefined } : part;
    return { text: printable(text.replaceAll("\n", " ")), tone };
  });
}

export function plain(line: Line): string {
  return spansOf(line)
    .map(({ text }) => text)
    .join("");
}

export function painted(line: Line): string {
  return spansOf(line)
    .map(({ text, tone }) => (tone && text ? styleText(TONES[tone], text, { validateStream: false }) : text))
    .join("");
}

export function wantsColor(stream: { isTTY?: boolean }): boolean {
  return Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

import { distance } from "fastest-levenshtein";

export type Path = readonly (string | number)[];

/** What is wrong with one field, and what is allowed there. */
export interface Problem {
  path: Path;
  message: string;
}

export type Checked<T> = { ok: true; value: T } | { ok: false; problems: Problem[] };

export function valid<T>(value: T): Checked<T> {
  return { ok: true, value };
}

export function invalid(problems: Problem[]): Checked<never> {
  return { ok: false, problems };
}

/** Prefixes each problem's path, for a value that is nested in a larger document. */
export function under(prefix: Path, problems: readonly Problem[]): Problem[] {
  return problems.map(({ path, message }) => ({ path: [...prefix, ...path], message }));
}

export function formatPath(path: Path): string {
  return path
    .map((step, index) => (typeof step === "number" ? `[${step}]` : index === 0 ? step : `.${step}`))
    .join("");
}

export function formatProblem({ path, message }: Problem): string {
  return path.length > 0 ? `${formatPath(path)}: ${message}` : message;
}

/** The choice that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, choices: readonly string[]): string | undefined {
  const typed = word.slice(0, 256).toLowerCase();
  const [best] = choices
    .map((choice) => ({ choice, edits: distance(typed, choice.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits);
  return best && best.edits <= Math.max(2, typed.length / 3) ? best.choice : undefined;
}

/** The tail of a message about a name that is not among `choices`. */
export function suggest(word: string, choices: readonly string[]): string {
  const guess = nearest(word, choices);
  const allowed = `allowed: ${choices.join(", ") || "none"}`;
  return guess ? `did you mean "${guess}"? (${allowed})` : allowed;
}

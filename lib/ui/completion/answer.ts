import type { Candidate, Lookup, Wanted } from "./command-line.ts";

/** Cobra's directives, which kubectl and the scripts in completions/ read from the last line. */
const OFFER_FILES = ":0";
const NO_FILES = ":4";

/** A shell may expand a candidate, and a kubeconfig or a request's id can hold any text. */
const PLAIN_WORD = /^[\w@%+=:,./-]+$/;

/** One candidate to a line, each with a tab and its description, and then the directive. */
export async function answer(
  { typed, known, lookups }: Wanted,
  look: (lookup: Exclude<Lookup, "files">) => Promise<Candidate[]>,
): Promise<string> {
  if (lookups.includes("files")) return OFFER_FILES;
  // A completion has nowhere to show an error, and one failed lookup should not hide the others.
  const found = await Promise.all(
    lookups.filter((lookup) => lookup !== "files").map((lookup) => look(lookup).catch(() => [])),
  );
  const earlier = typed.slice(0, typed.lastIndexOf(",") + 1);
  const lines = [...known, ...found.flat()]
    .filter(({ value }) => PLAIN_WORD.test(value) && !earlier.split(",").includes(value))
    .filter(({ value }) => (earlier + value).startsWith(typed))
    .map(({ value, description }) => {
      const hint = description?.replace(/[\s\p{C}]+/gu, " ");
      return `${earlier}${value}${hint ? `\t${hint}` : ""}`;
    });
  return [...new Set(lines), NO_FILES].join("\n");
}

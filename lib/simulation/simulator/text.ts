export type Random = () => number;

/** The same seed gives the same numbers, from 0 up to 1. */
export function seeded(seed: string): Random {
  let state = Bun.hash.wyhash(seed);
  return () => {
    state = Bun.hash.wyhash("next", state);
    return Number(state >> 11n) / 2 ** 53;
  };
}

export function between(random: Random, low: number, high: number): number {
  return low + Math.floor(random() * (high - low + 1));
}

const LETTERS = ["bdfghklmnprstvwz", "aeiou", "bdgklmnprstx"];

export const EVERY_WORD: readonly string[] = LETTERS.reduce(
  (starts, letters) => starts.flatMap((start) => [...letters].map((letter) => start + letter)),
  [""],
);

/** Nonsense words. With its space each is four characters, about the length of a real token. */
export function words(random: Random, count: number): string[] {
  const letter = (from: string): string => from.charAt(random() * from.length);
  return Array.from({ length: count }, () => LETTERS.map(letter).join(""));
}

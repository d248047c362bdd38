/** The last value that a command line gives a flag. One with no value after it reads as "true". */
export function flagValue(words: readonly string[], flag: string): string | undefined {
  const at = words.findLastIndex((word) => word === flag || word.startsWith(`${flag}=`));
  const word = words[at];
  if (word !== flag) return word?.slice(flag.length + 1);
  const next = words[at + 1];
  return next === undefined || next.startsWith("-") ? "true" : next;
}

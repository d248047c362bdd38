export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** The first few, and how many more there are. */
export function some(names: readonly string[], limit = 3): string {
  const rest = names.length - limit;
  return names.slice(0, limit).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** Someone else's text as one line of bounded length. */
export function excerpt(text: string, limit = 300): string {
  const line = text
    .slice(0, 4 * limit)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > limit ? `${line.slice(0, limit)}…` : line;
}

/** A dash if it is not known. */
export function percent(share: number | undefined): string {
  return share === undefined ? "-" : `${Math.round(100 * share)}%`;
}

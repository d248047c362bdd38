export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Lists the first few names, and counts the rest. */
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

/** Formats a share from 0 to 1, or a dash if it is unknown. */
export function percent(share: number | undefined): string {
  return share === undefined ? "-" : `${Math.round(100 * share)}%`;
}

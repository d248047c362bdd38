const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const TERM = "([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h)";

/** Go's duration syntax without a sign. Valid in RE2 as well, because the CRD carries it. */
export const DURATION_PATTERN: RegExp = new RegExp(`^(${TERM})+$`);
export const MAX_DURATION_LENGTH = 32;

/** Milliseconds in a duration such as `50ms` or `1m30s`; NaN if the text is not one. */
export function parseDuration(text: string): number {
  if (text.length > MAX_DURATION_LENGTH || !DURATION_PATTERN.test(text)) return Number.NaN;
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(new RegExp(TERM, "g"))) {
    total += Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
  }
  return total;
}

export function age(timestamp: string | undefined, now: Date): string {
  const seconds = Math.max(0, (now.getTime() - Date.parse(timestamp ?? "")) / 1000);
  if (Number.isNaN(seconds)) return "-";
  const [unit, size] = (
    [
      ["d", 86_400],
      ["h", 3600],
      ["m", 60],
    ] as const
  ).find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

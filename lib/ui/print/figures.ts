// Figures that may be unknown, which is shown as a dash and never as zero.

/** At most five characters. */
export function amount(value: number | undefined): string {
  if (value === undefined) return "-";
  if (value >= 10_000) return value.toLocaleString("en", { notation: "compact" });
  return value < 10 && !Number.isInteger(value) ? value.toFixed(1) : String(Math.round(value));
}

/** At most five characters. */
export function milliseconds(ms: number | undefined): string {
  if (ms === undefined) return "-";
  return ms < 999.5 ? `${Math.round(ms)}ms` : `${(ms / 1000).toFixed(ms < 99_950 ? 1 : 0)}s`;
}

export function ratio(part: number, whole: number): number | undefined {
  return whole > 0 ? part / whole : undefined;
}

/** The local time of day. */
export function clock(timestamp: string): string {
  const time = new Date(timestamp);
  return Number.isNaN(time.getTime()) ? "-" : time.toTimeString().slice(0, 8);
}

/** The pods of one workload differ at the end of their names, so that is the part to keep. */
export function podName(name: string, width: number): string {
  return name.length > width ? `…${name.slice(1 - Math.max(2, width))}` : name;
}

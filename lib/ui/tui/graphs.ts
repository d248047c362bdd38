import { clamp } from "./table.ts";

const HEIGHTS = "▁▂▃▄▅▆▇█";
const EIGHTHS = " ▏▎▍▌▋▊▉";

/** The latest values, oldest first. One that is not known leaves a gap. */
export function sparkline(values: readonly (number | undefined)[], width: number, ceiling: number): string {
  return values
    .slice(-width)
    .map((value) => {
      if (value === undefined) return " ";
      // Anything above zero shows above the floor.
      return HEIGHTS[Math.ceil(clamp(value / ceiling || 0, 0, 1) * (HEIGHTS.length - 1))];
    })
    .join("")
    .padEnd(width);
}

export function bar(share: number | undefined, width: number): string {
  const eighths = Math.round(8 * width * clamp(share || 0, 0, 1));
  return ("█".repeat(eighths / 8) + EIGHTHS[eighths % 8]).trimEnd().padEnd(width);
}

export function peakOf(values: readonly (number | undefined)[], atLeast: number): number {
  return values.reduce<number>((most, value) => Math.max(most, value ?? 0), atLeast);
}

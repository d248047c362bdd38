import { pad, truncate } from "../print/layout.ts";
import { accent, bold, type Line, plain } from "../print/style.ts";
import type { Column, ScreenState, Table } from "./page.ts";

/** Every word must be in the text, whatever its case, and a word that starts with ! must not. */
export function matcher(filter: string): (text: string) => boolean {
  const words = filter
    .toLowerCase()
    .split(" ")
    .filter((word) => word && word !== "!");
  return (text) =>
    words.every((word) => {
      const negated = word.startsWith("!");
      return text.toLowerCase().includes(negated ? word.slice(1) : word) !== negated;
    });
}

export function arrange<T>(
  { rows, columns, textOf }: Table<T>,
  { filter, sort, reversed }: ScreenState,
): readonly T[] {
  const matches = matcher(filter);
  const kept = filter ? rows.filter((row) => matches(textOf(row))) : rows;
  const rank = columns.find(({ title }) => title === sort)?.rank;
  const sorted = rank
    ? kept
        .map((row) => ({ row, value: rank(row) }))
        .sort((a, b) => Number(a.value > b.value) - Number(a.value < b.value))
        .map(({ row }) => row)
    : kept;
  return reversed ? sorted.toReversed() : sorted;
}

/** The selection stays with its row as others come and go, and with its position if the row itself goes. */
export function cursorIn<T>(
  rows: readonly T[],
  { keyOf, flows }: Table<T>,
  { selected, cursor }: ScreenState,
): number {
  if (selected === undefined) return flows === "bottom" ? Math.max(0, rows.length - 1) : 0;
  const index = rows.findIndex((row) => keyOf(row) === selected);
  return index === -1 ? clamp(cursor, 0, rows.length - 1) : index;
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}

export function headingLine<T>(columns: readonly Column<T>[], { sort, reversed }: ScreenState): Line {
  const cells = columns.map(({ title }) => [
    bold(title),
    ...(title === sort ? [accent(reversed ? "▴" : "▾")] : []),
  ]);
  return [" ", ...joined(columns, cells)];
}

export function rowLine<T>(columns: readonly Column<T>[], row: T, selected: boolean): Line {
  const cells = columns.map((column, index): Line => {
    const cell = fit(column, truncate(column.cell(row), column.width ?? 1000));
    // A graph in inverse video would read as its own opposite, so only the first cell is marked.
    return selected && index === 0 ? [{ text: plain(cell), tone: "inverse" }] : cell;
  });
  return [selected ? accent("▸") : " ", ...joined(columns, cells)];
}

function fit<T>({ width, align }: Column<T>, cell: Line): Line {
  return width === undefined ? cell : pad(cell, width, align);
}

function joined<T>(columns: readonly Column<T>[], cells: readonly Line[]): Line {
  return columns.flatMap((column, index) => [index > 0 ? "  " : "", ...fit(column, cells[index] ?? [])]);
}

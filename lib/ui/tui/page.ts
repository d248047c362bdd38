// What a screen is made of. A page is a value, built anew from the ViewState for each frame.
import type { Cell } from "../print/layout.ts";
import type { Line } from "../print/style.ts";
import type { Tab, ViewState } from "./view-state.ts";

export interface Column<T> {
  title: string;
  /** The last column has none, and takes what is left. */
  width?: number;
  align?: "right";
  cell(row: T): Cell;
  /** Makes the column sortable, lowest first. */
  rank?(row: T): number | string;
}

export interface Table<T = unknown> {
  rows: readonly T[];
  columns: readonly Column<T>[];
  keyOf(row: T): string;
  /** What `/` searches. */
  textOf(row: T): string;
  /** What to say when there are no rows. */
  empty: string;
  /** Shown under the table for the selected row, and in full when it is opened. */
  detail?(row: T, width: number): Line[];
  /** The rows kept for the detail, if the page is twice as high. It also gets what a short table leaves. */
  detailHeight?: number;
  /** What Enter does in place of showing the detail. */
  open?(row: T): NavigationTarget;
  /** What `c` copies. */
  copy?: { what: string; text(row: T): string };
  /** The end at which rows keep arriving. The cursor stays there until it is moved, which holds the rows still. */
  flows?: "top" | "bottom";
}

export type Page = { head?: readonly Line[] } & ({ table: Table } | { text: readonly Line[] });

export type NavigationTarget = { picker: string } | { namespace: string | undefined };

export type Screen =
  | { page: "pickers" | "namespaces" | "help" }
  | { page: Tab; picker: string }
  /** One row of the page beneath. `seen` stands in for it once it is gone from there. */
  | { page: "row"; key: string; seen: unknown };

/** A page on the stack, and where the user is on it. */
export interface ScreenState {
  route: Screen;
  /** The selected row's key. Undefined until the cursor is moved. */
  selected?: string;
  cursor: number;
  /** The first row in view. */
  top: number;
  filter: string;
  /** A column's title. */
  sort?: string;
  reversed: boolean;
  /** The state, frozen when the cursor left the end at which rows arrive. */
  held?: ViewState;
}

export function screenStateOf(route: Screen): ScreenState {
  return { route, cursor: 0, top: 0, filter: "", reversed: false };
}

export function tablePage<T>(table: Table<T>, head?: readonly Line[]): Page {
  return { table, head };
}

/** Wide enough for the title and every value, up to `most`. */
export function columnWidth(title: string, values: readonly string[], most: number): number {
  return Math.max(
    title.length + 1,
    Math.min(
      most,
      values.reduce((widest, { length }) => Math.max(widest, length), 0),
    ),
  );
}

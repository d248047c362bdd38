// Lays a page out between the header and the footer.

import { count } from "../../core/words.ts";
import { wrap } from "../print/layout.ts";
import { dim, type Line, plain } from "../print/style.ts";
import type { Page, ScreenState, Table } from "./page.ts";
import { arrange, clamp, cursorIn, headingLine, matcher, rowLine } from "./table.ts";

/** Under this many rows of body, a table has it all to itself. */
const MIN_HEIGHT_FOR_DETAIL = 10;

export interface Body {
  lines: Line[];
  table?: Table;
  /** A table's rows, or a text's lines, after the filter and the sort. */
  rows: readonly unknown[];
  cursor: number;
  top: number;
  /** How many of them fit. */
  room: number;
}

export function layOut(page: Page, place: ScreenState, width: number, height: number): Body {
  const head = height - (page.head?.length ?? 0) >= 4 ? (page.head ?? []) : [];
  const rest = height - head.length;
  const body = "table" in page ? tableBody(page.table, place, width, rest) : textBody(page.text, place, rest);
  return { ...body, lines: [...head.map(indented), ...body.lines] };
}

function indented(line: Line): Line {
  return [" ", ...line];
}

function textBody(text: readonly Line[], place: ScreenState, room: number): Body {
  const matches = matcher(place.filter);
  const rows = place.filter ? text.filter((line) => matches(plain(line))) : text;
  const top = clamp(place.top, 0, rows.length - room);
  return { lines: rows.slice(top, top + room).map(indented), rows, cursor: top, top, room };
}

function tableBody(table: Table, place: ScreenState, width: number, height: number): Body {
  const rows = arrange(table, place);
  if (rows.length === 0) {
    const message = table.rows.length > 0 ? `Nothing matches "${place.filter}".` : table.empty;
    return {
      lines: [[], ...wrap([message], width - 2).map(indented)],
      table,
      rows,
      cursor: 0,
      top: 0,
      room: 1,
    };
  }

  const most =
    table.detail && height >= MIN_HEIGHT_FOR_DETAIL
      ? Math.min(table.detailHeight ?? 6, Math.ceil(height / 2))
      : 0;
  // A short table hands the rest of its height to the detail.
  const room = Math.max(
    1,
    most > 0 && !table.flows ? Math.min(height - 1 - most, rows.length + 1) : height - 1 - most,
  );
  const cursor = cursorIn(rows, table, place);
  const top = clamp(clamp(place.top, cursor - room + 1, cursor), 0, rows.length - room);
  const lines = [
    headingLine(table.columns, place),
    ...Array.from({ length: room }, (_, offset) => {
      const index = top + offset;
      return index < rows.length ? rowLine(table.columns, rows[index], index === cursor) : [];
    }),
  ];
  const detail =
    most > 0 ? detailLines(table.detail?.(rows[cursor], width - 2) ?? [], width, height - lines.length) : [];
  return { lines: [...lines, ...detail], table, rows, cursor, top, room };
}

function detailLines(detail: readonly Line[], width: number, height: number): Line[] {
  const more = detail.length - (height - 1);
  const label = more > 0 ? ` ${count(more, "more line")} ─` : "";
  return [[dim(label.padStart(width, "─"))], ...detail.slice(0, height - 1).map(indented)];
}

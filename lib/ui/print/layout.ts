import { type Line, plain, type Span, spansOf } from "./style.ts";

export type Cell = string | Span | Line;

function lineOf(cell: Cell): Line {
  return Array.isArray(cell) ? cell : [cell as string | Span];
}

export function widthOf(cell: Cell): number {
  return Bun.stringWidth(plain(lineOf(cell)));
}

export function pad(cell: Cell, width: number, align: "left" | "right" = "left"): Line {
  const space = " ".repeat(Math.max(0, width - widthOf(cell)));
  return align === "left" ? [...lineOf(cell), space] : [space, ...lineOf(cell)];
}

/** As much of the text as fits. A wide character that straddles the edge is left out. */
function headOf(text: string, width: number): string {
  const head = Bun.sliceAnsi(text, 0, Math.max(0, width));
  return Bun.stringWidth(head) > width ? Bun.sliceAnsi(text, 0, Math.max(0, width - 1)) : head;
}

export function truncate(cell: Cell, width: number): Line {
  const line = lineOf(cell);
  if (widthOf(line) <= width) return line;
  let room = width - 1;
  const kept = spansOf(line).map(({ text, tone }) => {
    const head = headOf(text, room);
    room -= Bun.stringWidth(text);
    return { text: head, tone };
  });
  return width < 1 ? [] : [...kept, "…"];
}

/** Breaks at spaces where it can. Later rows begin with `indent`. */
export function wrap(line: Line, width: number, indent = ""): Line[] {
  const room = Math.max(width, indent.length + 8);
  const rows: Span[][] = [[]];
  let used = 0;
  const breakRow = (): void => {
    rows.push([{ text: indent }]);
    used = indent.length;
  };
  for (const { text, tone } of spansOf(line)) {
    // The bound on a piece keeps one endless word from being measured again for each row that it fills.
    for (let piece of text.match(/ +|[^ ]{1,512}/gu) ?? []) {
      const size = Bun.stringWidth(piece);
      if (used + size > room && piece.startsWith(" ")) {
        used = room;
        continue;
      }
      if (used + size > room && size <= room - indent.length) breakRow();
      while (used + Bun.stringWidth(piece) > room) {
        const head = headOf(piece, room - used);
        rows.at(-1)?.push({ text: head, tone });
        piece = piece.slice(head.length);
        breakRow();
      }
      rows.at(-1)?.push({ text: piece, tone });
      used += Bun.stringWidth(piece);
    }
  }
  return rows;
}

/** Rows in aligned columns. Given a width, the last column wraps under itself. */
export function aligned(rows: readonly (readonly Cell[])[], width = Number.POSITIVE_INFINITY): Line[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.slice(0, -1).entries())
      widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  }
  return rows.flatMap((row) => {
    const lead = row.slice(0, -1).flatMap((cell, column) => pad(cell, (widths[column] ?? 0) + 2));
    const indent = widthOf(lead) <= width * 0.6 ? widthOf(lead) : 4;
    return wrap([...lead, ...lineOf(row.at(-1) ?? "")], width, " ".repeat(indent));
  });
}

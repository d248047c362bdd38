// Draws what `tmux capture-pane -e` prints. Graphs become shapes, so they look the same in every font.
const CELL = { width: 8, height: 18 };
const MARGIN = 12;
const [BACKGROUND, FOREGROUND] = ["#14171c", "#d5dae2"];
const COLORS: Record<number, string> = { 31: "#f2726f", 32: "#6fcf8a", 33: "#e8c266", 36: "#5cc3dc" };

interface Pen {
  color: string;
  bold: boolean;
  dim: boolean;
  inverse: boolean;
}

const PLAIN: Pen = { color: FOREGROUND, bold: false, dim: false, inverse: false };
const CHANGES: Record<number, Partial<Pen>> = {
  0: PLAIN,
  1: { bold: true },
  2: { dim: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  27: { inverse: false },
  39: { color: FOREGROUND },
};

export function terminalToSvg(screen: string, columns: number): string {
  const rows = screen.replace(/\n$/, "").split("\n");
  const shapes: string[] = [];
  const pen = { ...PLAIN };
  for (const [row, line] of rows.entries()) {
    let column = 0;
    for (const piece of `m${line}`.split("\x1b[")) {
      const [, codes = "", text = ""] = /^([\d;]*)m(.*)/.exec(piece) ?? [];
      for (const code of codes.split(";").filter(Boolean).map(Number))
        Object.assign(pen, COLORS[code] ? { color: COLORS[code] } : CHANGES[code]);
      shapes.push(draw(text, column * CELL.width, row * CELL.height, pen));
      column += text.length;
    }
  }
  const [width, height] = [columns * CELL.width + 2 * MARGIN, rows.length * CELL.height + 2 * MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}">
<title>kubectl epp demo --tui</title>
<rect width="100%" height="100%" rx="8" fill="${BACKGROUND}"/>
<g transform="translate(${MARGIN} ${MARGIN})" font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="13.3">
${shapes.filter(Boolean).join("\n")}
</g>
</svg>
`;
}

function draw(text: string, left: number, top: number, { color, bold, dim, inverse }: Pen): string {
  const box = (x: number, y: number, width: number, height: number): string =>
    `M${x} ${y}h${width}v${height}h${-width}z`;
  let path = inverse ? box(left, top, text.length * CELL.width, CELL.height) : "";
  let words = "";
  for (const { 0: run, index } of text.matchAll(/─+|([▁-▏])\1*|[^ ─▁-▏]+(?: [^ ─▁-▏]+)*/g)) {
    const [x, width] = [left + index * CELL.width, run.length * CELL.width];
    // From U+2581 blocks rise by eighths, and from the full one they narrow by eighths.
    const step = run.charCodeAt(0) - 0x2580;
    const height = 1.75 * Math.min(8, step);
    if (run.startsWith("─")) path += box(x, top + CELL.height / 2, width, 1);
    else if (step >= 1 && step <= 15) path += box(x, top + 16 - height, step > 8 ? 16 - step : width, height);
    else
      words += `<text x="${x}" y="${top + 14}" textLength="${width}"${inverse ? ` fill="${BACKGROUND}"` : ""}>${Bun.escapeHTML(run)}</text>`;
  }
  const style = `fill="${color}"${bold ? ' font-weight="bold"' : ""}${dim ? ' opacity=".55"' : ""}`;
  return (path || words) && `<g ${style}>${path && `<path d="${path}"/>`}${words}</g>`;
}

import type { Run } from "./results.ts";

const [WIDTH, LABELS, LONGEST_BAR, ROW] = [760, 130, 470, 22];

const text = (x: number, y: number, content: string, style = ""): string =>
  `<text x="${x}" y="${y}" ${style}>${Bun.escapeHTML(content)}</text>`;

/** Each run's 90th percentile of time to first token, as bars on one scale. */
export function chart(runs: readonly Run[]): string {
  const longest = Math.max(...runs.flatMap(({ policies }) => policies.map(({ ttftP90 }) => ttftP90)));
  const shapes: string[] = [];
  let y = 0;
  for (const { workload, load, policies } of runs) {
    y += 1.5 * ROW;
    const heading = `${workload} at ${Math.round(100 * load)}% of capacity: p90 time to first token (simulated)`;
    shapes.push(text(12, y, heading, 'font-weight="bold"'));
    for (const { name, ttftP90, hitRate } of policies) {
      y += ROW;
      const length = Math.max(1, Math.round((LONGEST_BAR * ttftP90) / longest));
      const fill = name === "default" ? "#0969da" : "#afb8c1";
      shapes.push(
        text(12, y, name),
        `<rect x="${LABELS}" y="${y - 13}" width="${length}" height="16" fill="${fill}"/>`,
        text(
          LABELS + length + 6,
          y,
          `${(ttftP90 / 1000).toFixed(2)} s, ${Math.round(100 * hitRate)}% cached`,
        ),
      );
    }
  }
  const frame = `width="${WIDTH}" height="${y + ROW}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${frame} font-family="sans-serif" font-size="13" role="img">`,
    "<title>Time to first token under each routing policy</title>",
    `<rect ${frame} fill="#fff"/>`,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}

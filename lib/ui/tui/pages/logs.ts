import { clock } from "../../print/figures.ts";
import { wrap } from "../../print/layout.ts";
import { bad, dim, type Line, warn } from "../../print/style.ts";
import { type LogLine, mergeLogs } from "../log-lines.ts";
import { type Column, columnWidth, type Page, tablePage } from "../page.ts";
import type { OpenPicker } from "../view-state.ts";

/** The pods of one Deployment differ in their last five characters. */
const sourceOf = ({ pod, container }: Pick<LogLine, "pod" | "container">): string =>
  `${pod.slice(-5)}/${container}`;

function messageLine({ level, message, fields }: LogLine): Line {
  const tone = level === "warn" ? warn : level === "error" || level === "fatal" ? bad : dim;
  return [tone(level ? `${level.padEnd(5)} ` : ""), message, dim(fields && ` ${fields}`)];
}

export function logsPage({ logs }: OpenPicker): Page {
  const containers = logs?.value ?? [];
  const source: Column<LogLine> = {
    title: "FROM",
    width: columnWidth("FROM", containers.map(sourceOf), 20),
    cell: (line) => dim(sourceOf(line)),
  };
  const whyNone = logs?.failure
    ? `Logs are not available: ${logs.failure}`
    : "The picker has logged nothing.";
  return tablePage({
    rows: mergeLogs(containers),
    flows: "bottom",
    keyOf: ({ key }) => key,
    textOf: (line) => [line.pod, line.container, line.level, line.message, line.fields].join(" "),
    empty: logs ? whyNone : "Reading…",
    columns: [
      { title: "TIME", width: 8, cell: ({ time }) => clock(time) },
      ...(containers.length > 1 ? [source] : []),
      { title: "LINE", cell: messageLine },
    ],
    detail: (line, width) => [
      ...wrap(messageLine(line), width),
      [dim(`${line.pod}/${line.container} ${line.time}`)],
    ],
    detailHeight: 5,
    copy: { what: "line", text: ({ message, fields }) => `${message} ${fields}`.trimEnd() },
  });
}

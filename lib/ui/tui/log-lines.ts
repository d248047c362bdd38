import { isObject } from "../../core/json.ts";
import { tryParse } from "../../diagnostics/try-parse.ts";
import type { ContainerLog } from "./view-state.ts";

const MAX_LINE_LENGTH = 8192;

export interface LogLine {
  key: string;
  time: string;
  pod: string;
  container: string;
  level?: string;
  message: string;
  /** The other fields of a JSON line. */
  fields: string;
}

const merged = new WeakMap<readonly ContainerLog[], LogLine[]>();

/** The lines of several containers, oldest first. */
export function mergeLogs(logs: readonly ContainerLog[]): LogLine[] {
  return merged.getOrInsertComputed(logs, () =>
    logs.flatMap(linesOf).sort((a, b) => a.time.localeCompare(b.time)),
  );
}

function linesOf({ pod, container, text }: ContainerLog): LogLine[] {
  const seen = new Map<string, number>();
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [stamp = "", time = ""] = /^(\d{4}-\S+) /.exec(line) ?? [];
      seen.set(time, (seen.get(time) ?? 0) + 1);
      const content = line.slice(stamp.length, MAX_LINE_LENGTH).trimEnd().replaceAll("\t", " ");
      return { key: `${pod}/${container}/${time}/${seen.get(time)}`, time, pod, container, ...read(content) };
    });
}

/** kubectl-epp logs JSON. F5's picker and the sidecars log text, which is shown as it is. */
function read(content: string): Pick<LogLine, "level" | "message" | "fields"> {
  const record: unknown = tryParse(() => JSON.parse(content));
  if (!isObject(record) || typeof record.msg !== "string") return { message: content, fields: "" };
  const { msg: message, level, time: _, ...rest } = record;
  const fields = Object.entries(rest).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return { level: typeof level === "string" ? level : undefined, message, fields: fields.join(" ") };
}

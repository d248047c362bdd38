import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  stringify,
  type Tags,
} from "yaml";
import { Invalid, messageOf } from "../failure.ts";
import { nestsDeeperThan } from "../json.ts";
import { formatProblem, type Path, type Problem } from "../schema/problem.ts";

const MAX_DEPTH = 100;
const MAX_ALIAS_EXPANSIONS = 10_000;

/** A parsed document that can still say where each of its fields was written. */
export interface Located {
  value: unknown;
  /** `file:line:column` of a field or, if it is absent, of the nearest enclosing one. */
  locate(path: Path): string;
}

export function report(document: Located, problem: Problem): string {
  return `${document.locate(problem.path)}: ${formatProblem(problem)}`;
}

/** Reads YAML or JSON as kubectl does. Empty documents are left out. */
export function parseYaml(text: string, file: string): Located[] {
  const lineCounter = new LineCounter();
  const position = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    return `${file}:${line}:${col}`;
  };
  // The library's own errors quote the source line, which may belong to a Secret.
  const documents = parseAllDocuments(text, {
    version: "1.1",
    customTags: jsonTags,
    lineCounter,
    prettyErrors: false,
  });

  return documents.flatMap((document) => {
    const [error] = document.errors;
    if (error)
      throw new Invalid(`${position(error.pos[0])}: not valid YAML: ${error.message.split(/: ["']/)[0]}`);
    const locate = (path: Path): string => position(offsetOf(document, path));
    const value = toValue(document, locate([]));
    return value === null ? [] : [{ value, locate }];
  });
}

/** Quotes whatever a YAML 1.1 reader such as kubectl would take for a boolean or a number. */
export function toYaml(value: unknown, options: { sortMapEntries?: boolean } = {}): string {
  return stringify(value, { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0, ...options });
}

/** Kubernetes reads YAML 1.1 (`yes` is true, `<<` merges) but leaves dates and `12:30` as text. */
function jsonTags(tags: Tags): Tags {
  return tags.filter(
    (tag) => typeof tag === "string" || !(tag.format === "TIME" || tag.tag.endsWith(":timestamp")),
  );
}

function toValue(document: Document, where: string): unknown {
  let value: unknown;
  try {
    value = document.toJS({ maxAliasCount: MAX_ALIAS_EXPANSIONS });
  } catch (error) {
    throw new Invalid(`${where}: cannot expand this document's aliases: ${messageOf(error)}`);
  }
  if (nestsDeeperThan(value, MAX_DEPTH)) {
    throw new Invalid(`${where}: nested more than ${MAX_DEPTH} levels deep; flatten the document`);
  }
  return value;
}

function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const start = pair?.key ?? node;
    if (!isNode(start) || !start.range) break;
    offset = start.range[0];
  }
  return offset;
}

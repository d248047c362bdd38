import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  stringify,
  type Tags,
} from "yaml";
import { Invalid, messageOf } from "../../core/failure.ts";
import { nestsDeeperThan } from "../../core/json.ts";
import { formatProblem, type Path, type Problem } from "../../core/schema/problem.ts";
import { syntaxProblem } from "./syntax.ts";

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
  const lines = new LineCounter();
  lines.addNewLine(0);
  const position = (offset: number): string => {
    const { line, col } = lines.linePos(offset);
    return `${file}:${line}:${col}`;
  };

  // The library's stages are run by hand so that deep nesting is refused where it starts.
  function* tokens(): Generator<CST.Token> {
    const parser = new Parser(lines.addNewLine);
    for (const lexeme of new Lexer().lex(text.replace(/\r\n?/g, "\n"))) {
      yield* parser.next(lexeme);
      // Besides the collections, the stack holds the document and a scalar.
      if (parser.stack.length > MAX_DEPTH + 2) throw tooDeep(position(parser.offset));
    }
    yield* parser.end();
  }

  function read(document: Document): Located[] {
    const fault = syntaxProblem(document);
    if (fault) throw new Invalid(`${position(fault.offset)}: not valid YAML: ${fault.cause}`);
    const locate = (path: Path): string => position(offsetOf(document, path));
    const value = toValue(document, locate([]));
    return value === null ? [] : [{ value, locate }];
  }

  const composer = new Composer({ version: "1.1", customTags: jsonTags, uniqueKeys: false });
  return Array.from(composer.compose(tokens(), true), read).flat();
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
  // Aliases can nest deeper than the text does.
  if (nestsDeeperThan(value, MAX_DEPTH)) throw tooDeep(where);
  return value;
}

function tooDeep(where: string): Invalid {
  return new Invalid(`${where}: nested more than ${MAX_DEPTH} levels deep; flatten the document`);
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

import { type Document, isAlias, isMap, isScalar, type Node, visit, type YAMLMap } from "yaml";

/** The library resolves each alias by searching all the anchors and aliases before it. */
const MAX_REFERENCES = 2000;

/** What pasting from a web page or a chat leaves in unquoted text. The parser would blame something else. */
const PASTED: readonly [pattern: RegExp, cause: string][] = [
  [/^\u00a0|[:-]\u00a0/, "a no-break space (U+00A0) stands where YAML needs a space; retype it"],
  [/^```/, "a Markdown code fence; remove the ``` lines"],
];

interface SyntaxProblem {
  offset: number;
  cause: string;
}

/** The first thing that keeps a document from being read. Repeated keys are found here, in linear time. */
export function syntaxProblem(document: Document): SyntaxProblem | undefined {
  const [error] = document.errors;
  let references = 0;

  function faultIn(node: Node, isKey: boolean): SyntaxProblem | undefined {
    if ((isAlias(node) || node.anchor) && ++references > MAX_REFERENCES) {
      return at(node, `more than ${MAX_REFERENCES} anchors and aliases; split the document`);
    }
    if (isMap(node)) return error ? undefined : repeatedKey(node);
    // In a document that parses, a value may hold anything.
    if (!isScalar(node) || node.type !== "PLAIN" || !(error || isKey)) return undefined;
    const pasted = PASTED.find(([pattern]) => pattern.test(node.source ?? ""));
    return pasted && at(node, pasted[1]);
  }

  let fault: SyntaxProblem | undefined;
  visit(document, {
    Node(role, node) {
      fault = faultIn(node, role === "key");
      return fault && visit.BREAK;
    },
  });
  // The end of the parser's message may quote the source, which may belong to a Secret.
  return fault ?? (error && { offset: error.pos[0], cause: error.message.replace(/: ["'].*/s, "") });
}

/** Helm charts often print a key twice. That is ambiguous only if the values differ. */
function repeatedKey({ items }: YAMLMap): SyntaxProblem | undefined {
  const seen = new Map<unknown, unknown>();
  for (const { key, value } of items) {
    if (!isScalar(key)) continue;
    if (!seen.has(key.value)) seen.set(key.value, value);
    else if (JSON.stringify(seen.get(key.value)) !== JSON.stringify(value))
      return at(key, "this key is given twice, with different values; keep one");
  }
  return undefined;
}

function at(node: Node, cause: string): SyntaxProblem {
  return { offset: node.range?.[0] ?? 0, cause };
}

import { age } from "../../core/duration.ts";
import type { Finding } from "../../diagnostics/doctor/finding.ts";
import type { Explanation, Link } from "../../diagnostics/explain/explanation.ts";
import type { NodeState, TreeNode } from "../../diagnostics/explain/node.ts";
import { configurationLines } from "./configuration.ts";
import { aligned, type Cell, wrap } from "./layout.ts";
import { bad, bold, dim, good, type Line, type Span, warn } from "./style.ts";

/** Of each object's healthy pods. */
const PODS_SHOWN = 8;

export const MARKS: Record<NodeState | Finding["severity"], Span> = {
  ok: good("✓"),
  info: dim("i"),
  warning: warn("!"),
  error: bad("✗"),
  unknown: dim("?"),
};

export function conditionMark({ status }: Link): Span {
  return MARKS[({ True: "ok", False: "error", Unknown: "unknown" } as const)[status] ?? "unknown"];
}

export function explanationLines(explanation: Explanation, now: Date, width: number): Line[] {
  return [
    ...overviewLines(explanation, now, width),
    [],
    ...configurationLines(explanation, width),
    ...findingsLines(explanation, width),
  ];
}

export function overviewLines(
  {
    verdict,
    health,
    conditions,
    tree,
    namespace,
  }: Pick<Explanation, "verdict" | "health" | "conditions" | "tree" | "namespace">,
  now: Date,
  width: number,
): Line[] {
  return [
    ...wrap([{ text: verdict, tone: MARKS[health].tone }], width),
    ...(conditions.length > 0 ? [[], ...conditionLines(conditions, now, width)] : []),
    [],
    ...aligned(
      tree.flatMap((root) => treeRows(root, namespace, "", "")),
      width,
    ),
  ];
}

function conditionLines(conditions: readonly Link[], now: Date, width: number): Line[] {
  const rows = conditions.flatMap((link): Cell[][] => {
    const { type, status, reason, message, since, cause } = link;
    const said = status === "True" ? message || reason : [reason, message].filter(Boolean).join(": ");
    return [
      [[conditionMark(link), ` ${type}`], dim(age(since, now)), said || dim("not reported")],
      ...(cause ? [[bold("  cause"), "", [cause.message, dim(` (${cause.code})`)]]] : []),
    ];
  });
  return aligned(rows, width);
}

function treeRows(node: TreeNode, home: string, branch: string, trunk: string): Cell[][] {
  const { kind, name, namespace = home, health, summary, codes } = node;
  const label = name ? `${kind} ${namespace === home ? "" : `${namespace}/`}${name}` : `${kind}s`;
  const { tone } = MARKS[health];
  const said = [
    health === "ok" ? summary : { text: summary, tone },
    ...codes.map((code) => bold(` ${code}`)),
  ];
  const children = foldHealthyPods(node.children);
  return [
    [
      [dim(branch), label],
      [MARKS[health], " ", ...said],
    ],
    ...children.flatMap((child, index) =>
      index === children.length - 1
        ? treeRows(child, home, `${trunk}└ `, `${trunk}  `)
        : treeRows(child, home, `${trunk}├ `, `${trunk}│ `),
    ),
  ];
}

function foldHealthyPods(nodes: readonly TreeNode[]): readonly TreeNode[] {
  const healthy = nodes.filter(
    ({ health, children, kind }) => health === "ok" && children.length === 0 && kind === nodes.at(-1)?.kind,
  );
  const folded = new Set(healthy.slice(PODS_SHOWN));
  const [first] = folded;
  if (!first || folded.size === 1) return nodes;
  const rest = { ...first, name: "", summary: `${folded.size} more, all ready`, codes: [] };
  return [...nodes.filter((node) => !folded.has(node)), rest];
}

function findingsLines({ name, namespace, url, findings, notChecked }: Explanation, width: number): Line[] {
  if (findings.length + notChecked.length === 0) return [];
  const unchecked = `${notChecked.length} not checked: ${notChecked.map(({ code }) => code).join(" ")}`;
  return [
    [],
    ...findings.flatMap(({ severity, code, message }) =>
      wrap([MARKS[severity], " ", bold(code), ` ${message}`], width, "  "),
    ),
    ...(notChecked.length > 0 ? wrap([dim(`? ${unchecked}`)], width, "  ") : []),
    [`Evidence and fixes: kubectl epp doctor ${url ? `--url ${url}` : `${name} -n ${namespace}`}`],
  ];
}

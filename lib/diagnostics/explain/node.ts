import type { KubeObject } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";

export type NodeState = "ok" | "warning" | "error" | "unknown";

export interface TreeNode {
  kind: string;
  /** Empty where the node stands for objects that were not found. */
  name: string;
  namespace?: string;
  health: NodeState;
  summary: string;
  /** Of the findings about this object. */
  codes: string[];
  children: TreeNode[];
}

export type NodeSummary = Pick<TreeNode, "health" | "summary">;

export function nodeOf(
  { kind, metadata: { name, namespace } }: Pick<KubeObject, "kind" | "metadata">,
  described: NodeSummary,
  children: TreeNode[] = [],
): TreeNode {
  return { kind, name, namespace, ...described, codes: [], children };
}

/** The node of an object that may not have been found. */
export function nodeFor<T>(
  identity: Pick<KubeObject, "kind" | "metadata">,
  read: Read<T>,
  describe: (object: T) => NodeSummary,
  children: TreeNode[] = [],
): TreeNode {
  if (read.state === "found") return nodeOf(identity, describe(read.object), children);
  const described: NodeSummary =
    read.state === "missing"
      ? { health: "error", summary: read.kindMissing ? "its CRD is not installed" : "missing" }
      : { health: "unknown", summary: `not read: ${read.reason}` };
  return nodeOf(identity, described, children);
}

export function ok(...facts: (string | false | undefined)[]): NodeSummary {
  return { health: "ok", summary: facts.filter(Boolean).join(", ") };
}

export function readiness(
  ready: number,
  wanted: number,
  ...facts: (string | false | undefined)[]
): NodeSummary {
  const health = ready === 0 ? "error" : ready < wanted ? "warning" : "ok";
  return { ...ok(`${ready}/${wanted} ready`, ...facts), health };
}

import { keyOf } from "../kube/objects.ts";
import type { NetworkFunction } from "../loom/kinds.ts";
import { activeOf, desiredOf, isReady } from "../loom/replicas.ts";
import { type SetSnapshot, type Shortfall, shortfallsOf, stateOf } from "../loom/shortfall.ts";
import { type Health, nodeOf, ok, type TreeNode } from "./node.ts";

/** These fields are those of `explain networkfunctionreplicaset/NAME -o json`. */
export interface SetExplanation {
  name: string;
  namespace: string;
  verdict: string;
  health: Health;
  tree: TreeNode[];
  shortfalls: Shortfall[];
}

export function explainSet(snapshot: SetSnapshot, now: Date): SetExplanation {
  const { set, functions } = snapshot;
  const shortfalls = shortfallsOf(snapshot, now);
  const healthOf = (severity: Shortfall["severity"] = "info"): Health =>
    severity === "info" ? "ok" : severity;
  const cause = shortfalls.find(({ severity }) => severity === "error") ?? shortfalls[0];
  const health = healthOf(cause?.severity);
  const ready = `${activeOf(set, functions).filter(isReady).length}/${desiredOf(set)}`;

  function functionNode(nf: NetworkFunction): TreeNode {
    const state = nf.metadata.deletionTimestamp ? "Terminating" : (stateOf(set, nf, now) ?? "Ready");
    const { severity } = shortfalls.find(({ reason }) => reason === state) ?? {};
    return nodeOf(nf, {
      ...ok(state, nf.spec.targetName && `on ${nf.spec.targetName}`),
      health: healthOf(severity),
    });
  }
  return {
    name: set.metadata.name,
    namespace: set.metadata.namespace ?? "",
    verdict: `${set.kind} ${keyOf(set.metadata)} has ${ready} ready${cause ? `: ${cause.message}` : ", and nothing is wrong"}.`,
    health,
    tree: [nodeOf(set, { health, summary: `${ready} ready` }, functions.map(functionNode))],
    shortfalls,
  };
}

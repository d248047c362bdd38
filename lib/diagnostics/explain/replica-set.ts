import { keyOf } from "../../cluster/kube/objects.ts";
import type { NetworkFunction } from "../../controller/network-functions/kinds.ts";
import { activeOf, desiredOf, isFunctionReady } from "../../controller/network-functions/replicas.ts";
import {
  type SetSnapshot,
  type Shortfall,
  shortfallsOf,
  stateOf,
} from "../../controller/network-functions/shortfall.ts";
import { type NodeState, nodeOf, ok, type TreeNode } from "./node.ts";

/** These fields are those of `explain networkfunctionreplicaset/NAME -o json`. */
export interface SetExplanation {
  name: string;
  namespace: string;
  verdict: string;
  health: NodeState;
  tree: TreeNode[];
  shortfalls: Shortfall[];
}

export function explainSet(snapshot: SetSnapshot, now: Date): SetExplanation {
  const { set, functions } = snapshot;
  const shortfalls = shortfallsOf(snapshot, now);
  const healthOf = (severity: Shortfall["severity"] = "info"): NodeState =>
    severity === "info" ? "ok" : severity;
  const cause = shortfalls.find(({ severity }) => severity === "error") ?? shortfalls[0];
  const health = healthOf(cause?.severity);
  const ready = `${activeOf(set, functions).filter(isFunctionReady).length}/${desiredOf(set)}`;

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

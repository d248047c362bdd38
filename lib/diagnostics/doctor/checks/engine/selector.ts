import { objectOf } from "../../../snapshot/inventory.ts";
import type { ServingSnapshot } from "../../../snapshot/snapshot.ts";
import { LEADER_LABELS, POD_INDEX_LABEL } from "../../../workload/workload.ts";
import { editByHand, patch, type Shell } from "../../shell.ts";
import type { Server } from "./servers.ts";

/** A pool that selected by one of these would empty at the next rollout. */
const CHANGES = /(version|chart|hash|revision|index|key|pod-name)$/;

/** Adds to the selector a label that all of `kept` have, and `dropped` lacks. */
export function narrowSelector({ pool }: ServingSnapshot, kept: readonly Server[], dropped: Server): Shell[] {
  const object = objectOf(pool);
  if (!object) return [];
  const label = Object.entries(kept[0]?.labels ?? {}).find(
    ([key, value]) =>
      (key in LEADER_LABELS || !CHANGES.test(key)) &&
      dropped.labels[key] !== value &&
      kept.every(({ labels }) => labels[key] === value),
  );
  const [key, value] =
    (dropped.following?.exceptFirst && kept.length === 1 ? [POD_INDEX_LABEL, "0"] : label) ?? [];
  return key
    ? [patch(object, { spec: { selector: { matchLabels: { [key]: value } } } })]
    : editByHand(
        object,
        `Give the pods that take requests a label that ${dropped.name} lacks, and select it:`,
      );
}

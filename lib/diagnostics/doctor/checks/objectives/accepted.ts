import { INFERENCE_POOL } from "../../../../cluster/api/kinds.ts";
import {
  ATTACHMENT_KINDS,
  acceptanceOf,
  type InferenceModelRewrite,
} from "../../../../cluster/api/objectives.ts";
import { groupOf } from "../../../../cluster/kube/objects.ts";
import { excerpt } from "../../../../core/words.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { startedAt } from "../../../snapshot/picker-pods.ts";
import type { ClusterSnapshot, PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, PASS, SKIP, specPath, unknown, type Verdict } from "../../check.ts";
import { byHand, editByHand, kubectl, patch, sh } from "../../shell.ts";
import { restartPicker } from "../secrets.ts";

/** A check's `run` for pools that have objects of these kinds. */
export function whenAttached(
  kinds: readonly ("objectives" | "rewrites")[],
  run: (objects: InferenceModelRewrite[], snapshot: PickerSnapshot) => Verdict,
): Check["run"] {
  return (snapshot) => {
    const reads = kinds.map((kind) => snapshot[kind]);
    const objects = reads.flatMap((read) => itemsOf<InferenceModelRewrite>(read));
    if (objects.length > 0) return run(objects, snapshot);
    const unread = reads.find(({ state }) => state === "unreadable");
    return unread && snapshot.source === "cluster" ? unknown(unread) : SKIP;
  };
}

export function reasonFor(object: InferenceModelRewrite): ReturnType<typeof acceptanceOf> {
  return acceptanceOf(object, () => true);
}

export const poolFound: Check<ClusterSnapshot> = {
  code: "EPP701",
  severity: "warning",
  claim: "Objectives and rewrites name a pool that exists",
  explanation:
    "The reason PoolNotFound: an InferenceObjective or InferenceModelRewrite counts only for the InferencePool of that name in its own namespace. Otherwise requests silently get priority 0, or keep their model name.",
  run({ orphans, source }) {
    if (orphans.state !== "found") return unknown(orphans);
    if (source === "files" && orphans.object.length === 0) return SKIP;
    return orphans.object.map(({ object, meant }) => ({
      object,
      path: specPath("poolRef.name"),
      message: `This ${object.kind} names no pool, so it has no effect`,
      evidence: [`PoolNotFound: there is no InferencePool ${object.spec?.poolRef?.name ?? "name"} beside it`],
      fix: meant
        ? [patch(object, { spec: { poolRef: { name: meant } } })]
        : [
            byHand("Name one of these, or move it to its pool's namespace:"),
            sh`${kubectl()} get inferencepools.inference.networking.k8s.io -A`,
          ],
    }));
  },
};

export const poolRefSupported: Check = {
  code: "EPP702",
  severity: "error",
  claim: "Objectives and rewrites give the pool's group and kind",
  explanation: `The reason InvalidPoolRef: spec.poolRef must have group ${groupOf(INFERENCE_POOL)} and kind InferencePool. The objective's own group, with its x-k8s.io, is the usual slip.`,
  run: whenAttached(["objectives", "rewrites"], (objects) =>
    objects
      .filter((object) => reasonFor(object).reason === "InvalidPoolRef")
      .map((object) => ({
        object,
        path: specPath("poolRef"),
        message: `This ${object.kind} has an unsupported poolRef, so it has no effect`,
        evidence: [`InvalidPoolRef: ${reasonFor(object).message}`],
        fix: [
          patch(object, { spec: { poolRef: { group: groupOf(INFERENCE_POOL), kind: INFERENCE_POOL.kind } } }),
        ],
      })),
  ),
};

export const rulesValid: Check = {
  code: "EPP703",
  severity: "error",
  claim: "Every rewrite rule is valid",
  explanation:
    "The reason InvalidRules: a rule mixes weighted and unweighted targets, has no target, or uses a match type other than Exact. The CRD accepts some of these. One bad rule voids the whole InferenceModelRewrite.",
  run: whenAttached(["rewrites"], (objects) =>
    objects.flatMap((object): Fault | Fault[] => {
      const { reason, message } = reasonFor(object);
      const { generation } = object.metadata;
      const stated = object.status?.conditions?.find(
        (each) => each.reason === "InvalidRules" && (each.observedGeneration ?? generation) === generation,
      );
      const why = reason === "InvalidRules" ? message : stated?.message;
      if (why === undefined) return [];
      const rule = why.match(/^spec\.rules\[(\d+)\]/)?.[1];
      return {
        object,
        path: [...specPath("rules"), ...(rule ? [Number(rule)] : [])],
        message: "A rule is invalid, so none of this InferenceModelRewrite is applied",
        evidence: [`InvalidRules: ${excerpt(why, 500)}`],
        fix: editByHand(object, "Correct that rule."),
      };
    }),
  ),
};

export const kindsNoticed: Check = {
  code: "EPP706",
  severity: "warning",
  claim: "The picker started after the CRDs of objectives and rewrites were installed",
  explanation:
    "Upstream's picker looks for these two CRDs only as it starts, and F5's is taken to do the same. If they came later, objectives and rewrites are accepted and yet ignored until it restarts. kubectl-epp's picker notices them at any time.",
  run: whenAttached(["objectives", "rewrites"], (objects, snapshot) => {
    const { vendor, source, crd, pickerPods } = snapshot;
    if (vendor !== "f5" || source === "files") return SKIP;
    const reads = ATTACHMENT_KINDS.filter(({ kind }) => objects.some((object) => object.kind === kind)).map(
      crd,
    );
    const unread = [...reads, pickerPods].find(({ state }) => state === "unreadable");
    if (unread) return unknown(unread);
    const late = reads
      .flatMap((read) => objectOf(read)?.metadata ?? [])
      .find(({ creationTimestamp = "" }) =>
        itemsOf(pickerPods).some(({ pod }) => Date.parse(creationTimestamp) > startedAt(pod)),
      );
    if (!late) return PASS;
    return {
      message: "The picker started before objectives and rewrites could exist, so it ignores them",
      evidence: [`CRD ${late.name} was installed at ${late.creationTimestamp}`],
      inferred: true,
      fix: [restartPicker(snapshot)],
    };
  }),
};

// InferenceObjective and InferenceModelRewrite: optional kinds of upstream and llm-d, which attach to a pool.

import { type LabelSelector, selects } from "../../core/labels.ts";
import { formatProblem, type Problem } from "../../core/schema/problem.ts";
import { groupOf, type Kind, type KubeObject, type ObjectMeta } from "../kube/objects.ts";
import { INFERENCE_POOL } from "./kinds.ts";
import type { F5EPPCondition } from "./status.ts";

const MAX_WEIGHT = 1_000_000;

/** An annotation of an InferencePool. The objectives and rewrites of the pool that it names apply to this one too. */
export const REPLACES_POOL = "inference.k8s.f5.com/replaces";

interface PoolRef {
  name?: string;
  group?: string;
  kind?: string;
}

/** What the two kinds have in common. */
export interface Attachment extends KubeObject {
  /** llm-d's v1 has `poolRefs` and `poolSelector` in place of `poolRef`. */
  spec?: { poolRef?: PoolRef; poolRefs?: PoolRef[]; poolSelector?: LabelSelector };
  status?: { conditions?: F5EPPCondition[] };
}

export interface InferenceObjective extends Attachment {
  /** Higher is more important. Unset is 0, and below 0 may be shed. */
  spec?: Attachment["spec"] & { priority?: number };
}

interface RewriteRule {
  /** Any one of them selects the rule. With none, it takes every model. */
  matches?: { model?: { type?: string; value?: string } }[];
  targets?: { modelRewrite: string; weight?: number }[];
}

export interface InferenceModelRewrite extends Attachment {
  spec?: Attachment["spec"] & { rules?: RewriteRule[] };
}

const OPTIONAL_API = {
  apiVersion: "inference.networking.x-k8s.io/v1alpha2",
  installAdvice: INFERENCE_POOL.installAdvice,
};

export const INFERENCE_OBJECTIVE: Kind<InferenceObjective> = {
  ...OPTIONAL_API,
  kind: "InferenceObjective",
  plural: "inferenceobjectives",
};

export const INFERENCE_MODEL_REWRITE: Kind<InferenceModelRewrite> = {
  ...OPTIONAL_API,
  kind: "InferenceModelRewrite",
  plural: "inferencemodelrewrites",
};

export const ATTACHMENT_KINDS: readonly Kind<Attachment>[] = [INFERENCE_OBJECTIVE, INFERENCE_MODEL_REWRITE];

const LLM_D_API = { apiVersion: "llm-d.ai/v1alpha2", installAdvice: "install llm-d's CRDs" };

export const LLM_D_OBJECTIVE: Kind<InferenceObjective> = { ...INFERENCE_OBJECTIVE, ...LLM_D_API };

export const LLM_D_ATTACHMENT_KINDS: readonly Kind<Attachment>[] = [
  LLM_D_OBJECTIVE,
  { ...INFERENCE_MODEL_REWRITE, ...LLM_D_API },
];

/** The kinds whose status the controller keeps. */
export const RECONCILED_ATTACHMENT_KINDS: readonly Kind<Attachment>[] = [
  ...ATTACHMENT_KINDS,
  ...LLM_D_ATTACHMENT_KINDS,
];

/** Every kind and version that a picker obeys. A cluster may serve either of llm-d's versions, or both. */
export const POLICY_KINDS: readonly Kind<Attachment>[] = [
  ...RECONCILED_ATTACHMENT_KINDS,
  ...LLM_D_ATTACHMENT_KINDS.map((kind) => ({ ...kind, apiVersion: "llm-d.ai/v1" })),
];

export function appliesTo(
  { spec }: Attachment,
  { name, labels = {}, annotations }: Pick<ObjectMeta, "name" | "labels" | "annotations">,
): boolean {
  const isNamed = (ref: PoolRef | undefined): boolean =>
    ref?.name !== undefined && (ref.name === name || ref.name === annotations?.[REPLACES_POOL]);
  const { poolRef, poolRefs = [], poolSelector } = spec ?? {};
  return (
    [poolRef, ...poolRefs].some(isNamed) || (poolSelector !== undefined && selects(poolSelector, labels))
  );
}

/** The status of llm-d's kinds is left to llm-d for as long as its picker, and no F5EPP, serves the pool. */
export function keepsStatusOf(kind: Kind<Attachment>, poolHasF5EPP: boolean): boolean {
  return poolHasF5EPP || !LLM_D_ATTACHMENT_KINDS.includes(kind);
}

interface Acceptance {
  reason: "Accepted" | "PoolNotFound" | "InvalidPoolRef" | "InvalidRules";
  message: string;
}

/** The `Accepted` condition of either kind. A rewrite with one bad rule is refused whole. */
export function acceptanceOf(
  object: InferenceModelRewrite,
  poolExists: (name: string) => boolean,
): Acceptance {
  const expected = { group: groupOf(INFERENCE_POOL), kind: INFERENCE_POOL.kind };
  const poolRef = { name: "", ...expected, ...object.spec?.poolRef };
  for (const field of ["group", "kind"] as const) {
    if (poolRef[field] === expected[field]) continue;
    const message = `spec.poolRef.${field}: "${poolRef[field]}" is not supported; set it to ${expected[field]}`;
    return { reason: "InvalidPoolRef", message };
  }
  if (!poolExists(poolRef.name)) {
    const message = `namespace ${object.metadata.namespace} has no InferencePool ${poolRef.name}; create it, or correct spec.poolRef.name`;
    return { reason: "PoolNotFound", message };
  }
  const problems = (object.spec?.rules ?? []).flatMap(ruleProblems);
  return problems.length > 0
    ? { reason: "InvalidRules", message: problems.map(formatProblem).join("; ") }
    : { reason: "Accepted", message: `Bound to InferencePool ${poolRef.name}` };
}

function ruleProblems({ matches = [], targets = [] }: RewriteRule, index: number): Problem[] {
  const problems: Problem[] = [];
  const refuse = (message: string, ...path: (string | number)[]): void =>
    void problems.push({ path: ["spec", "rules", index, ...path], message });

  for (const [at, { model: { type = "Exact", value } = {} }] of matches.entries()) {
    if (type !== "Exact") refuse(`"${type}" is not supported; use Exact`, "matches", at, "model", "type");
    if (!value) refuse("required; name the model to match", "matches", at, "model", "value");
  }
  if (targets.length === 0) refuse("required; name at least one model to rewrite to", "targets");
  if (new Set(targets.map(({ weight }) => weight === undefined)).size > 1)
    refuse("only some have a weight; give one to all, or to none", "targets");
  for (const [at, { modelRewrite, weight = 1 }] of targets.entries()) {
    if (!modelRewrite) refuse("required; name the model to rewrite to", "targets", at, "modelRewrite");
    if (!(Number.isInteger(weight) && weight >= 1 && weight <= MAX_WEIGHT))
      refuse(`expected an integer from 1 to ${MAX_WEIGHT}`, "targets", at, "weight");
  }
  return problems;
}

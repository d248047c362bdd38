import { INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import {
  type Attachment,
  acceptanceOf,
  appliesTo,
  type InferenceModelRewrite,
  type InferenceObjective,
  POLICY_KINDS,
} from "../../cluster/api/objectives.ts";
import { Informer } from "../../cluster/kube/informer.ts";
import type { Rewrite } from "../admission/rewrites.ts";
import type { PoolAccess } from "../pool/follow-pool.ts";
import type { Picker } from "./picker.ts";

/** Keeps the picker's priorities and rewrites current. Returns whether all have been read, or found absent. */
export function followPolicies(
  picker: Pick<Picker, "setPriorities" | "setRewrites">,
  access: PoolAccess,
): () => boolean {
  const { client, namespace, name, logger, signal } = access;
  let complaints = new Set<string>();

  function onUpdate(): void {
    const pool = pools.get({ namespace, name })?.metadata ?? { name };
    // Objects are validated here, because their status may lag or have no controller to write it.
    const logged = complaints;
    complaints = new Set();
    const accepted = policies
      .flatMap((informer) => informer.list())
      .filter((object) => {
        if (!appliesTo(object, pool)) return false;
        const { reason, message } = acceptanceOf(object, () => true);
        if (reason === "Accepted") return true;
        const complaint = `${object.kind} ${object.metadata.name} is not applied: ${message}`;
        if (!logged.has(complaint)) logger.warn({ reason }, complaint);
        complaints.add(complaint);
        return false;
      });
    const { InferenceObjective: objectives = [], InferenceModelRewrite: rewrites = [] } = Object.groupBy(
      accepted,
      ({ kind }) => kind,
    );
    picker.setPriorities(prioritiesOf(objectives));
    picker.setRewrites(rewrites.sort((a, b) => (age(a) < age(b) ? -1 : 1)).map(rewriteOf));
  }

  // The pool's labels and annotations say which objects apply to it.
  const pools = new Informer(
    client,
    INFERENCE_POOL,
    { namespace, fieldSelector: `metadata.name=${name}` },
    { logger, onUpdate },
  );
  const policies = POLICY_KINDS.map(
    (kind) => new Informer(client, kind, { namespace }, { logger, optional: true, onUpdate }),
  );
  const informers = [pools, ...policies];
  for (const informer of informers) informer.start(signal);
  return () => informers.every(({ synced }) => synced);
}

/** Sorts the oldest first. */
function age({ metadata }: Attachment): string {
  return `${metadata.creationTimestamp} ${metadata.name}`;
}

/** Of two with one name the later wins, which is llm-d's, as in llm-d. */
function prioritiesOf(objectives: readonly InferenceObjective[]): Record<string, number> {
  return Object.fromEntries(objectives.map(({ metadata, spec }) => [metadata.name, spec?.priority ?? 0]));
}

function rewriteOf({ metadata, spec }: InferenceModelRewrite): Rewrite {
  const rules = (spec?.rules ?? []).map(({ matches = [], targets = [] }) => ({
    models: matches.flatMap(({ model }) => model?.value ?? []),
    targets: targets.map(({ modelRewrite, weight }) => ({ model: modelRewrite, weight })),
  }));
  return { name: metadata.name, rules };
}

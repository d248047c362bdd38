import {
  type Attachment,
  acceptanceOf,
  INFERENCE_MODEL_REWRITE,
  INFERENCE_OBJECTIVE,
  type InferenceModelRewrite,
  type InferenceObjective,
} from "../../cluster/api/objectives.ts";
import { Informer } from "../../cluster/kube/informer.ts";
import type { Kind } from "../../cluster/kube/objects.ts";
import type { Rewrite } from "../admission/rewrites.ts";
import type { PoolAccess } from "../pool/follow-pool.ts";
import type { Picker } from "./picker.ts";

/** Keeps the picker's priorities and rewrites current. Returns whether both have been read, or found absent. */
export function followPolicies(picker: Picker, access: PoolAccess): () => boolean {
  const { client, namespace, name, logger, signal } = access;
  function follow<T extends Attachment>(kind: Kind<T>, use: (accepted: T[]) => void): Informer<T> {
    let complaints = new Set<string>();
    function onUpdate(): void {
      // Objects are validated here, because their status may lag or have no controller to write it.
      const logged = complaints;
      complaints = new Set();
      const accepted = informer.list().filter((object) => {
        if (object.spec?.poolRef?.name !== name) return false;
        const { reason, message } = acceptanceOf(object, () => true);
        if (reason === "Accepted") return true;
        const complaint = `${kind.kind} ${object.metadata.name} is not applied: ${message}`;
        if (!logged.has(complaint)) logger.warn({ reason }, complaint);
        complaints.add(complaint);
        return false;
      });
      use(accepted.sort((a, b) => (age(a) < age(b) ? -1 : 1)));
    }
    const informer = new Informer(client, kind, { namespace }, { logger, optional: true, onUpdate });
    informer.start(signal);
    return informer;
  }
  const informers = [
    follow(INFERENCE_OBJECTIVE, (objectives) => picker.setPriorities(prioritiesOf(objectives))),
    follow(INFERENCE_MODEL_REWRITE, (rewrites) => picker.setRewrites(rewrites.map(rewriteOf))),
  ];
  return () => informers.every(({ synced }) => synced);
}

/** Sorts the oldest first. */
function age({ metadata }: Attachment): string {
  return `${metadata.creationTimestamp} ${metadata.name}`;
}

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

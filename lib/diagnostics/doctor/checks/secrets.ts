// What the Hugging Face and the fluentd checks both do with a Secret.
import { pickerName } from "../../../cluster/api/names.ts";
import type { Container, KubeObject } from "../../../cluster/kube/objects.ts";
import { itemsOf, objectOf } from "../../snapshot/inventory.ts";
import { containerStatusOf } from "../../snapshot/picker-pods.ts";
import type { SecretFacts } from "../../snapshot/secret-facts.ts";
import type { PickerPod, PickerSnapshot } from "../../snapshot/snapshot.ts";
import { byHand, kubectl, type Shell, sh } from "../shell.ts";

export function secretObject({ namespace }: PickerSnapshot, name: string): KubeObject {
  return { apiVersion: "v1", kind: "Secret", metadata: { namespace, name } };
}

/** Writes some keys, keeps the others, and restarts the picker, which reads them only as it starts. `sources` are `--from-…` flags. */
export function writeSecret(snapshot: PickerSnapshot, name: string, sources: Shell): Shell[] {
  const secret = snapshot.secret(name);
  const { owner, immutable } = objectOf(secret) ?? {};
  const command = kubectl(snapshot.namespace);
  const create = sh`${command} create secret generic ${name} ${sources}`;
  const merge = sh`${create} --dry-run=client -o json | ${command} patch secret ${name} --type=merge --patch-file=/dev/stdin`;
  if (owner) return [byHand(`fix it in ${owner}, which writes the Secret; then:`), restartPicker(snapshot)];
  if (immutable)
    return [
      byHand(`Secret ${name} is immutable, so delete it first, if nothing else reads it; then:`),
      create,
      restartPicker(snapshot),
    ];
  if (secret.state === "missing") return [create, restartPicker(snapshot)];
  return [
    byHand(`This changes Secret ${name} for everything that reads it:`),
    merge,
    restartPicker(snapshot),
  ];
}

export function restartPicker({ namespace, spec }: PickerSnapshot): Shell {
  return sh`${kubectl(namespace)} rollout restart ${`deployment/${pickerName(spec.poolRef.name)}`}`;
}

/** The newest picker pod, because during a rollout an older pod's problems may be fixed already. */
export function newestPod({ pickerPods }: PickerSnapshot): PickerPod | undefined {
  const created = ({ pod }: PickerPod): string => pod.metadata.creationTimestamp ?? "";
  return itemsOf(pickerPods)
    .toSorted((a, b) => created(a).localeCompare(created(b)))
    .at(-1);
}

/** The evidence, if a container started before the Secret's latest change. */
export function startedBefore(
  secret: SecretFacts,
  { pod }: PickerPod,
  container: Container | undefined,
): string | undefined {
  const startedAt = containerStatusOf(pod, container)?.state?.running?.startedAt;
  if (!(Date.parse(startedAt ?? "") < Date.parse(secret.changedAt ?? ""))) return undefined;
  return `Secret ${secret.name} was written at ${secret.changedAt}; container ${container?.name} of ${pod.metadata.name} started at ${startedAt}`;
}

import { posix } from "node:path";
import { CONFIG_DIRECTORY, CONFIG_VOLUME, MANAGER, PICKER_CONTAINER } from "../../cluster/api/names.ts";
import { RESERVED_CONTAINER_FIELDS, RESERVED_ENV } from "../../cluster/api/pod-template.ts";
import type { PodTemplate } from "../../cluster/kube/objects.ts";
import type { Path, Problem } from "../../core/schema/problem.ts";

type Part = [path: Path, read: (pod: PodTemplate) => unknown];

function named<T extends { name: string }>(list: T[] | undefined, name: string): T | undefined {
  return list?.find((item) => item.name === name);
}

/** The schema refuses a reserved field that a patch sets. This finds what only the patched pod shows. */
export function reservedProblems(generated: PodTemplate, patched: PodTemplate): Problem[] {
  const message = "reserved for the controller; the patch must not remove or replace it";
  const changed = reservedParts(generated)
    .filter(([, read]) => !Bun.deepEquals(read(generated), read(patched)))
    .map(([path]) => ({ path, message }));
  const misplaced = (generated.spec?.initContainers ?? [])
    .filter(({ name }) => named(patched.spec?.containers, name))
    .map(({ name }) => ({
      path: ["spec", "containers", name],
      message: "this container is generated among initContainers; patch it there",
    }));
  return [...changed, ...misplaced];
}

function reservedParts(generated: PodTemplate): Part[] {
  const picker = ({ spec }: PodTemplate) => named(spec?.containers, PICKER_CONTAINER);
  const inPicker = ["spec", "containers", PICKER_CONTAINER];
  const overConfig = ({ mountPath }: { mountPath: string }): boolean =>
    posix.join("/", String(mountPath), "/").startsWith(`${CONFIG_DIRECTORY}/`);
  // These hold fluent-bit's configuration, and the digest that makes a new pool.yaml roll the pods.
  const annotations = Object.keys(generated.metadata?.annotations ?? {})
    .filter((key) => key.startsWith(`${MANAGER}/`))
    .map((key): Part => [["metadata", "annotations", key], ({ metadata }) => metadata?.annotations?.[key]]);
  const containerFields = (list: "containers" | "initContainers"): Part[] =>
    (generated.spec?.[list] ?? []).flatMap(({ name }) =>
      RESERVED_CONTAINER_FIELDS.map(
        (field): Part => [["spec", list, name, field], ({ spec }) => named(spec?.[list], name)?.[field]],
      ),
    );
  return [
    [["metadata", "labels", "app"], ({ metadata }) => metadata?.labels?.app],
    ...annotations,
    [["spec", "serviceAccountName"], ({ spec }) => spec?.serviceAccountName],
    [["spec", "volumes", CONFIG_VOLUME], ({ spec }) => named(spec?.volumes, CONFIG_VOLUME)],
    [[...inPicker, "volumeMounts", CONFIG_VOLUME], (pod) => picker(pod)?.volumeMounts?.filter(overConfig)],
    ...containerFields("containers"),
    ...containerFields("initContainers"),
    ...RESERVED_ENV.map((name): Part => [[...inPicker, "env", name], (pod) => named(picker(pod)?.env, name)]),
  ];
}

import { POOL_CONFIG_FILE } from "../../../../picker/config/pool-config.ts";
import { PROCESS_CONFIG_FILE } from "../../../../picker/config/process-config.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { startedAt } from "../../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, editByHand, kubectl, on, sh } from "../../shell.ts";
import { restartPicker } from "../secrets.ts";
import { whenCustomized } from "./source.ts";

const FILES = [POOL_CONFIG_FILE, PROCESS_CONFIG_FILE];

/** When the supplied ConfigMap's data was last written, if that is after a running picker read it. */
export function editedAt({ spec, config, pickerPods }: PickerSnapshot): string | undefined {
  const { creationTimestamp, managedFields = [] } =
    (spec.eppConfig?.configMapRef && objectOf(config)?.metadata) || {};
  const writes = managedFields.filter(({ fieldsV1 }) => fieldsV1?.["f:data"]);
  const latest = [creationTimestamp, ...writes.map(({ time }) => time)].filter(Boolean).sort().at(-1);
  const isLater = itemsOf(pickerPods).some(({ pod }) => Date.parse(latest ?? "") > startedAt(pod));
  return isLater ? latest : undefined;
}

export const suppliedWhole: Check = {
  code: "EPP604",
  severity: "error",
  claim: "The supplied ConfigMap has pool.yaml and epp.yaml",
  explanation:
    "With spec.eppConfig.configMapRef the controller generates nothing, and mounts that ConfigMap as it is. It must exist and have both keys, or a picker that starts cannot run.",
  run({ spec, config, namespace }) {
    const name = spec.eppConfig?.configMapRef?.name;
    if (!name) return SKIP;
    if (config.state === "unreadable") return unknown(config);
    const object = objectOf(config);
    const absent = FILES.filter((file) => object?.data?.[file] === undefined);
    if (absent.length === 0) return PASS;
    const create = sh`${kubectl(namespace)} create configmap ${name} ${absent.map((file) => `--from-file=${file}`)}`;
    return {
      object,
      path: object ? ["data"] : specPath("eppConfig.configMapRef.name"),
      message: `ConfigMap ${name} ${object ? `has no ${absent.join(" or ")}` : "does not exist"}, so a picker cannot start`,
      evidence: [
        object
          ? `its keys are: ${Object.keys(object.data ?? {}).join(", ") || "none"}`
          : `namespace ${namespace} has no such ConfigMap`,
      ],
      fix: [
        byHand(`From the folder that holds ${absent.join(" and ")}:`),
        object
          ? sh`${create} --dry-run=client -o json | ${on(object, "patch")} --patch-file=/dev/stdin`
          : create,
      ],
    };
  },
};

export const suppliedUnchanged: Check = {
  code: "EPP605",
  severity: "warning",
  claim: "The picker has read the supplied ConfigMap's latest contents",
  explanation:
    "The picker reads its configuration once, as it starts, and nothing restarts it when a ConfigMap of your own changes. The time of the change is taken from the ConfigMap's managedFields, so rewriting only its labels can raise this too.",
  // Restarting into a broken configuration would turn a warning into an outage.
  causedBy: ["EPP601", "EPP602", "EPP604", "EPP606"],
  run(snapshot) {
    const { spec, config, source, pickerPods } = snapshot;
    if (!spec.eppConfig?.configMapRef || source === "files" || config.state === "missing") return SKIP;
    if (config.state === "unreadable") return unknown(config);
    if (pickerPods.state !== "found") return unknown(pickerPods);
    const time = editedAt(snapshot);
    if (!time) return PASS;
    return {
      message: `ConfigMap ${config.object.metadata.name} changed after the picker started, so the change is not in effect`,
      evidence: [`the ConfigMap was written at ${time}, after the picker had started`],
      fix: [restartPicker(snapshot)],
    };
  },
};

export const suppliedAgrees: Check = {
  code: "EPP607",
  severity: "warning",
  claim: "The supplied epp.yaml agrees with the spec",
  explanation:
    "With a configMapRef the picker takes its engine and block size from epp.yaml, and not from the F5EPP. When the two differ, the status and doctor's other checks describe a picker that is not the one running.",
  run: whenCustomized(({ process, object }, { spec, vendor }) => {
    if (!process || vendor !== "kubectl-epp") return SKIP;
    const differing = (["engine", "blockSize"] as const).filter((field) => process[field] !== spec[field]);
    if (differing.length === 0) return PASS;
    return {
      object,
      path: ["data", PROCESS_CONFIG_FILE],
      message: `The picker ignores the F5EPP's ${differing.join(" and ")}`,
      evidence: differing.map(
        (field) => `${field} is ${process[field]} by ${PROCESS_CONFIG_FILE}, and ${spec[field]} by the spec`,
      ),
      fix: editByHand(
        object,
        `Make the two agree, and restart the picker if you change ${PROCESS_CONFIG_FILE}.`,
      ),
    };
  }),
};

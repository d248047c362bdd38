import { posix } from "node:path";
import type { F5EPPSpec } from "../api/f5epp.ts";
import { PICKER_CONTAINER } from "../api/names.ts";
import type { PodTemplate } from "../kube/objects.ts";
import { type Problem, under } from "../schema/problem.ts";
import { fluentBitWarnings } from "./fluent-bit.ts";
import type { RenderOptions } from "./options.ts";

/** Where a valid spec cannot do what it asks. */
export function warningsAbout(spec: F5EPPSpec, options: RenderOptions, pod: PodTemplate): Problem[] {
  return under(
    ["spec"],
    [
      ...unmountedTokenizer(spec, pod),
      ...ungatedFlowControl(spec),
      ...under(["fluentBit"], fluentBitWarnings(spec.fluentBit, options)),
    ],
  );
}

function unmountedTokenizer({ tokenizer, podTemplate }: F5EPPSpec, pod: PodTemplate): Problem[] {
  if (tokenizer.source !== "local") return [];
  const isPicker = ({ name }: { name?: string }): boolean => name === PICKER_CONTAINER;
  const folder = posix.join(tokenizer.path ?? "", "/");
  // A mount may hold the folder, or be one file inside it.
  const mounted = pod.spec?.containers
    .find(isPicker)
    ?.volumeMounts?.map(({ mountPath }) => posix.join(String(mountPath), "/"))
    .some((mount) => folder.startsWith(mount) || mount.startsWith(folder));
  if (mounted || podTemplate?.spec?.containers?.find(isPicker)?.image) return [];
  const message = `no volume is mounted there; mount one in the container ${PICKER_CONTAINER} through spec.podTemplate, unless the image holds the files`;
  return [{ path: ["tokenizer", "path"], message }];
}

function ungatedFlowControl({ eppConfig }: F5EPPSpec): Problem[] {
  const config = eppConfig?.config;
  if (!config?.flowControl || config.featureGates?.includes("flowControl")) return [];
  const message = "nothing is queued while its feature gate is off; add flowControl to featureGates";
  return [{ path: ["eppConfig", "config", "flowControl"], message }];
}

// An installation's settings are stored nowhere but in its Deployment, so an upgrade reads them from there.
import { parseArgs } from "node:util";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { DEPLOYMENT, type Deployment } from "../../cluster/kube/objects.ts";
import { CONNECTION_FLAGS } from "../../picker/server/shim/connection.ts";
import { CONTROLLER_NAMES, DEFAULT_CONTROLLERS } from "../reconcile/choices.ts";
import { RENDER_FLAGS } from "../render/options.ts";
import { INSTALLATION_LABEL } from "./names.ts";

/** By the name of `install`'s flag. What is at its default is left out. */
export type InstallSettings = Record<string, string | number | boolean | string[]>;

const SWITCHES: readonly string[] = [
  "--take-over",
  RENDER_FLAGS.pickerShim,
  RENDER_FLAGS.allowPrivilegedPods,
  RENDER_FLAGS.openshift,
  ...Object.values(CONNECTION_FLAGS),
];
const KEPT = [
  ...new Set(["--namespaces", "--controllers", "--log-level", ...Object.values(RENDER_FLAGS), ...SWITCHES]),
];

export function installSettingsOf({ spec: { replicas = 1, template } }: Deployment): InstallSettings {
  const { containers: [container] = [], imagePullSecrets = [] } = template.spec ?? {};
  const { image = "", args = [] } = container ?? {};
  const { values } = parseArgs({ args, strict: false });
  const settings: InstallSettings = { "--image": image };
  if (replicas > 1) settings["--replicas"] = replicas;
  if (imagePullSecrets.length > 0)
    settings["--image-pull-secret"] = imagePullSecrets.map(({ name = "" }) => name);
  for (const flag of KEPT) {
    const value = values[flag.slice(2)];
    // Pickers follow the controller's image unless they were given their own.
    if (value !== undefined && !(flag === RENDER_FLAGS.pickerImage && value === image))
      settings[flag] = parsed(flag, String(value));
  }
  return settings;
}

function parsed(flag: string, text: string): InstallSettings[string] {
  const words = text.split(",");
  if (flag === "--namespaces") return words;
  if (flag !== "--controllers") return SWITCHES.includes(flag) ? text !== "false" : text;
  return CONTROLLER_NAMES.filter(
    (name) => (DEFAULT_CONTROLLERS.includes(name) || words.includes(name)) && !words.includes(`-${name}`),
  );
}

/** None for someone who may not list Deployments across the cluster. */
export async function listInstallations(client: KubeClient): Promise<InstallSettings[]> {
  try {
    return (await client.list(DEPLOYMENT, { labelSelector: INSTALLATION_LABEL })).items.map(
      installSettingsOf,
    );
  } catch (error) {
    if (hasCode(error, 403)) return [];
    throw error;
  }
}

/** The one that reconciles a namespace's F5EPPs. */
export function installationFor(
  installations: readonly InstallSettings[],
  namespace = "",
): InstallSettings | undefined {
  const admits = (list: unknown, name: string): boolean => !Array.isArray(list) || list.includes(name);
  return installations.find(
    (each) => admits(each["--namespaces"], namespace) && admits(each["--controllers"], "f5epp"),
  );
}

/** The same settings, with the pickers' image spelled out. */
export function pickerSettingsOf(installed: InstallSettings): InstallSettings {
  return { [RENDER_FLAGS.pickerImage]: String(installed["--image"]), ...installed };
}

/** A line for each setting that differs. */
export function changedSettings(before: InstallSettings, after: InstallSettings): string[] {
  return Object.keys({ ...before, ...after })
    .filter((flag) => !Bun.deepEquals(before[flag], after[flag]))
    .map((flag) => `${flag}: ${before[flag] ?? "(default)"} -> ${after[flag] ?? "(default)"}`);
}

import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import type { ConfigMap } from "../../cluster/kube/objects.ts";
import { parseYaml, report } from "../../cluster/manifest/yaml.ts";
import { Invalid } from "../../core/failure.ts";
import type { Read } from "../../core/read.ts";
import type { Checked } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import { loadRouting } from "../../picker/config/load.ts";
import { POOL_CONFIG_FILE } from "../../picker/config/pool-config.ts";
import { PROCESS_CONFIG_FILE, processConfig } from "../../picker/config/process-config.ts";

/** Why a picker could not start on the ConfigMap that `configMapRef` names, if it could not. */
export function suppliedConfigFault(
  { eppConfig }: F5EPPSpec,
  read: Read<ConfigMap>,
): { reason: string; message: string } | undefined {
  const name = eppConfig?.configMapRef?.name;
  if (read.state === "unreadable") return { reason: "ConfigMapUnreadable", message: read.reason };
  if (read.state === "missing") {
    const message = `there is no ConfigMap ${name}; create it, or correct spec.eppConfig.configMapRef.name`;
    return { reason: "ConfigMapNotFound", message };
  }
  try {
    const { engine } = load(read.object, PROCESS_CONFIG_FILE, (value) => validate(processConfig, value));
    load(read.object, POOL_CONFIG_FILE, (value) => loadRouting(value, { engine }));
    return undefined;
  } catch (error) {
    if (!(error instanceof Invalid)) throw error;
    return { reason: "ConfigMapInvalid", message: `ConfigMap ${name}: ${error.message}` };
  }
}

function load<T>({ data }: ConfigMap, file: string, check: (value: unknown) => Checked<T>): T {
  const text = data?.[file];
  if (text === undefined) throw new Invalid(`it has no key ${file}; add one`);
  const [document = { value: {}, locate: () => file }, second] = parseYaml(text, file);
  if (second) throw new Invalid(`${second.locate([])}: a second document; keep one`);
  const checked = check(document.value);
  if (checked.ok) return checked.value;
  throw new Invalid(checked.problems.map((problem) => report(document, problem)).join("; "));
}

import type { ConfigMap, KubeObject } from "../../../../cluster/kube/objects.ts";
import { parseYaml } from "../../../../cluster/manifest/yaml.ts";
import { renderConfigFiles } from "../../../../controller/render/config-files.ts";
import { Invalid } from "../../../../core/failure.ts";
import {
  type Checked,
  formatProblem,
  invalid,
  type Path,
  type Problem,
  valid,
} from "../../../../core/schema/problem.ts";
import { validate } from "../../../../core/schema/validate.ts";
import { loadRouting } from "../../../../picker/config/load.ts";
import { POOL_CONFIG_FILE } from "../../../../picker/config/pool-config.ts";
import {
  PROCESS_CONFIG_FILE,
  type ProcessConfig,
  processConfig,
} from "../../../../picker/config/process-config.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import type { Check } from "../../check.ts";
import { SKIP, specPath, unknown, type Verdict } from "../../check.ts";

export const OVERRIDE: Path = specPath("eppConfig.config");

/** A fault in configuration that the user wrote, as kubectl-epp's picker would report it. */
export interface ConfigProblem {
  /** In the F5EPP or the ConfigMap. */
  path: Path;
  text: string;
  kind: "unknown" | "dangling" | "syntax" | "other";
  /** The value that it is about. */
  word: string;
}

/** The user's own part of the configuration: an override, or a whole ConfigMap. */
export interface UserConfig {
  object: KubeObject;
  routing: unknown;
  process?: ProcessConfig;
  problems: ConfigProblem[];
}

const loaded = new WeakMap<PickerSnapshot, UserConfig>();

/** A check's `run` for pickers whose configuration is not wholly generated. */
export function whenCustomized(run: (custom: UserConfig, snapshot: PickerSnapshot) => Verdict): Check["run"] {
  return (snapshot) => {
    const { spec, config } = snapshot;
    if (spec.eppConfig?.config) return run(loaded.getOrInsertComputed(snapshot, fromOverride), snapshot);
    if (!spec.eppConfig?.configMapRef || config.state === "missing") return SKIP;
    if (config.state === "unreadable") return unknown(config);
    return run(
      loaded.getOrInsertComputed(snapshot, () => fromConfigMap(config.object, snapshot)),
      snapshot,
    );
  };
}

export function parseWrittenConfig({ data }: ConfigMap, file: string): Checked<unknown> {
  try {
    return valid(parseYaml(data?.[file] ?? "", file)[0]?.value ?? {});
  } catch (error) {
    if (!(error instanceof Invalid)) throw error;
    return invalid([{ path: [], message: error.message }]);
  }
}

export function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((parent, step) => (parent as Record<string, unknown> | undefined)?.[step], value);
}

function fromOverride({ epp, spec }: PickerSnapshot): UserConfig {
  const rendered = renderConfigFiles(spec);
  const problems = (rendered.ok ? [] : rendered.problems).map((problem) => toConfigProblem(problem, epp));
  return { object: epp, routing: spec.eppConfig?.config, problems };
}

function fromConfigMap(object: ConfigMap, { spec }: PickerSnapshot): UserConfig {
  const problems: ConfigProblem[] = [];
  function read<T>(file: string, load: (value: unknown) => Checked<T>): { value?: unknown; result?: T } {
    if (object.data?.[file] === undefined) return {};
    const path = ["data", file];
    const parsed = parseWrittenConfig(object, file);
    if (!parsed.ok) {
      for (const { message } of parsed.problems)
        problems.push({ path, text: message, kind: "syntax", word: "" });
      return {};
    }
    const checked = load(parsed.value);
    for (const problem of checked.ok ? [] : checked.problems) {
      const complaint = toConfigProblem(problem, parsed.value);
      problems.push({ ...complaint, path, text: `${file}: ${complaint.text}` });
    }
    return { value: parsed.value, result: checked.ok ? checked.value : undefined };
  }
  const routing = read(POOL_CONFIG_FILE, (value) => loadRouting(value, { engine: spec.engine })).value;
  const process = read(PROCESS_CONFIG_FILE, (value) => validate(processConfig, value)).result;
  return { object, routing, process, problems };
}

function toConfigProblem(problem: Problem, document: unknown): ConfigProblem {
  const { path, message } = problem;
  const isUnknown = /^(unknown plugin type|is not a generated plugin|"[^"]*" is not supported)/.test(message);
  const word = valueAt(document, path);
  return {
    path,
    // The list of every plugin would bury the point.
    text: formatProblem({
      path,
      message: isUnknown ? message.replace(/ \(allowed: .*|; allowed: .*/, "") : message,
    }),
    kind: isUnknown ? "unknown" : /^".*" names no /.test(message) ? "dangling" : "other",
    word: typeof word === "string" ? word : "",
  };
}

import { loadRouting } from "../../../config/load.ts";
import { POOL_CONFIG_FILE } from "../../../config/pool-config.ts";
import { PROCESS_CONFIG_FILE, type ProcessConfig, processConfig } from "../../../config/process-config.ts";
import { Invalid } from "../../../failure.ts";
import type { ConfigMap, KubeObject } from "../../../kube/objects.ts";
import { parseYaml } from "../../../manifest/yaml.ts";
import { renderConfigFiles } from "../../../render/config-files.ts";
import {
  type Checked,
  formatProblem,
  invalid,
  type Path,
  type Problem,
  valid,
} from "../../../schema/problem.ts";
import { validate } from "../../../schema/validate.ts";
import type { Gathered } from "../../../snapshot/gathered.ts";
import { SKIP, specPath, unknown, type Verdict } from "../../check.ts";

export const OVERRIDE: Path = specPath("eppConfig.config");

/** A fault in configuration that the user wrote, as kubectl-epp's picker would report it. */
export interface Complaint {
  /** In the F5EPP or the ConfigMap. */
  path: Path;
  text: string;
  kind: "unknown" | "dangling" | "syntax" | "other";
  /** The value that it is about. */
  word: string;
}

/** The user's own part of the configuration: an override, or a whole ConfigMap. */
export interface Written {
  object: KubeObject;
  routing: unknown;
  process?: ProcessConfig;
  complaints: Complaint[];
}

const loaded = new WeakMap<Gathered, Written>();

/** A check's `run` for pickers whose configuration is not wholly generated. */
export function whenWritten(
  run: (written: Written, gathered: Gathered) => Verdict,
): (gathered: Gathered) => Verdict {
  return (gathered) => {
    const { spec, config } = gathered;
    if (spec.eppConfig?.config) return run(loaded.getOrInsertComputed(gathered, fromOverride), gathered);
    if (!spec.eppConfig?.configMapRef || config.state === "missing") return SKIP;
    if (config.state === "unreadable") return unknown(config);
    return run(
      loaded.getOrInsertComputed(gathered, () => fromConfigMap(config.object, gathered)),
      gathered,
    );
  };
}

export function parseFile({ data }: ConfigMap, file: string): Checked<unknown> {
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

function fromOverride({ epp, spec }: Gathered): Written {
  const rendered = renderConfigFiles(spec);
  const complaints = (rendered.ok ? [] : rendered.problems).map((problem) => complaintOf(problem, epp));
  return { object: epp, routing: spec.eppConfig?.config, complaints };
}

function fromConfigMap(object: ConfigMap, { spec }: Gathered): Written {
  const complaints: Complaint[] = [];
  function read<T>(file: string, load: (value: unknown) => Checked<T>): { value?: unknown; result?: T } {
    if (object.data?.[file] === undefined) return {};
    const path = ["data", file];
    const parsed = parseFile(object, file);
    if (!parsed.ok) {
      for (const { message } of parsed.problems)
        complaints.push({ path, text: message, kind: "syntax", word: "" });
      return {};
    }
    const checked = load(parsed.value);
    for (const problem of checked.ok ? [] : checked.problems) {
      const complaint = complaintOf(problem, parsed.value);
      complaints.push({ ...complaint, path, text: `${file}: ${complaint.text}` });
    }
    return { value: parsed.value, result: checked.ok ? checked.value : undefined };
  }
  const routing = read(POOL_CONFIG_FILE, (value) => loadRouting(value, { engine: spec.engine })).value;
  const process = read(PROCESS_CONFIG_FILE, (value) => validate(processConfig, value)).result;
  return { object, routing, process, complaints };
}

function complaintOf(problem: Problem, document: unknown): Complaint {
  const { path, message } = problem;
  const isUnknown = /^(unknown plugin type|is not a generated plugin)/.test(message);
  const word = valueAt(document, path);
  return {
    path,
    // The list of every plugin would bury the point.
    text: formatProblem({
      path,
      message: isUnknown ? message.replace(/ \(allowed: .*|; allowed: .*/, "") : message,
    }),
    kind: isUnknown ? "unknown" : message.startsWith("names no ") ? "dangling" : "other",
    word: typeof word === "string" ? word : "",
  };
}

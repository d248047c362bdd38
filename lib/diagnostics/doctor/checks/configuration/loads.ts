import { isTrue } from "../../../../cluster/kube/objects.ts";
import { formatPath } from "../../../../core/schema/problem.ts";
import { POOL_CONFIG_FILE, pluginName } from "../../../../picker/config/pool-config.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { isReady } from "../../../snapshot/servers.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, PASS, unknown } from "../../check.ts";
import { byHand, on, setField } from "../../shell.ts";
import { type ConfigProblem, parseWrittenConfig, valueAt, whenCustomized } from "./source.ts";
import { editedAt } from "./supplied.ts";

/** Names seen in what BNK generates. There may be more. */
const F5_PLUGIN = /^(f5-.+|hcl-picker|prefix-cache|zmq-wire|dynamo-wire)$/;

/** Whether ready pods run this exact configuration, which proves that it loads. */
function isRunning(snapshot: PickerSnapshot): boolean {
  const { epp, pickerPods } = snapshot;
  const pods = itemsOf(pickerPods);
  const isApplied =
    isTrue(epp.status?.conditions, "Programmed") &&
    epp.status?.observedGeneration === epp.metadata.generation;
  return isApplied && pods.length > 0 && pods.every(({ pod }) => isReady(pod)) && !editedAt(snapshot);
}

/** The plugins in the pool.yaml that the controller generated. */
function generatedNames({ config, spec }: PickerSnapshot): string[] {
  const generated = spec.eppConfig?.configMapRef ? undefined : objectOf(config);
  const parsed = generated && parseWrittenConfig(generated, POOL_CONFIG_FILE);
  const plugins = parsed?.ok && valueAt(parsed.value, ["plugins"]);
  return Array.isArray(plugins) ? plugins.map((plugin) => pluginName(plugin ?? {})) : [];
}

function reportsProblems(kinds: ConfigProblem["kind"][], message: (word: string) => string): Check["run"] {
  return whenCustomized((custom, snapshot) => {
    const { vendor, source, spec } = snapshot;
    const isOurs = vendor === "kubectl-epp";
    if (!isOurs && isRunning(snapshot)) return PASS;
    const isOverride = Boolean(spec.eppConfig?.config);
    const mayBeF5s = ({ kind, word, path }: ConfigProblem): boolean => {
      if (kind === "other") return vendor === "f5";
      // A whole pool.yaml must declare even F5's plugins.
      if (kind === "syntax" || (kind === "dangling" && !isOverride)) return false;
      return F5_PLUGIN.test(word) || (path.at(-1) !== "type" && generatedNames(snapshot).includes(word));
    };

    const faults = custom.problems
      .filter((complaint) => kinds.includes(complaint.kind) && (isOurs || !mayBeF5s(complaint)))
      .map(({ kind, path, text, word }): Fault => {
        const isSure =
          isOurs ||
          kind === "syntax" ||
          (kind === "dangling" && !isOverride) ||
          (kind !== "other" && text.includes("did you mean"));
        const isName = isOverride && (path.at(-1) === "type" || path.at(-1) === "pluginRef");
        const meant = isName && /did you mean "([^"]+)"/.exec(text)?.[1];
        return {
          object: custom.object,
          path,
          severity: isSure ? "error" : "warning",
          message: message(word),
          consequence: isOverride
            ? "The change does not take effect."
            : "A picker that starts with it exits at once.",
          evidence: [text],
          cause: isSure ? undefined : "this is by the rules of kubectl-epp's picker; F5's may accept it",
          inferred: !isSure,
          fix: meant
            ? [setField(custom.object, path, meant)]
            : [
                byHand(`Correct ${formatPath(isOverride ? path : path.slice(1))}.`),
                ...(source === "cluster" ? [on(custom.object, "edit")] : []),
              ],
        };
      });
    if (faults.length > 0 || custom.problems.length === 0) return faults;
    // Loading stops at the first kind of fault, so others may hide behind it.
    return kinds.includes("unknown") && custom.problems.every(({ kind }) => kind === "dangling")
      ? PASS
      : unknown("kubectl-epp cannot load this configuration far enough to tell");
  });
}

export const pluginsKnown: Check = {
  code: "EPP601",
  severity: "error",
  claim: "Every plugin is known",
  explanation:
    "A plugin's type is unknown, or an override changes a plugin that is not generated and gives it no type. F5's plugins are not documented, so with F5's picker this is a warning unless the name is a near miss, and is never raised for a plugin that F5's controller generated or for a configuration that is running.",
  run: reportsProblems(["unknown"], (word) => `The configuration has an unknown plugin, ${word}`),
};

export const referencesResolve: Check = {
  code: "EPP602",
  severity: "error",
  claim: "Every pluginRef names a plugin",
  explanation:
    "A profile or a policy refers to a plugin that is not declared, or that cannot do that job. A reference is to a plugin's name, which is its type only by default: the generated prefix scorer is named prefix-cache.",
  run: reportsProblems(
    ["dangling"],
    (word) => `The configuration refers to a plugin that it does not have${word && `, ${word}`}`,
  ),
};

export const configurationLoads: Check = {
  code: "EPP606",
  severity: "error",
  claim: "The configuration loads",
  explanation:
    "The override, or a supplied pool.yaml or epp.yaml, is refused for some other reason: bad YAML, a wrong parameter, two pickers in a profile. doctor loads it with the picker's own code. For F5's picker only the YAML is judged.",
  run: reportsProblems(["syntax", "other"], () => "The configuration does not load"),
};

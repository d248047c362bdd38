import { isObject, type JsonObject } from "../../core/json.ts";
import { type Checked, invalid, type Path, type Problem, valid } from "../../core/schema/problem.ts";

/** The lists of a pod template that merge item by item, and the field that identifies an item. Others are replaced. */
const MERGE_KEYS: ReadonlyMap<unknown, string> = new Map([
  ["containers", "name"],
  ["initContainers", "name"],
  ["ephemeralContainers", "name"],
  ["env", "name"],
  ["ports", "containerPort"],
  ["volumeMounts", "mountPath"],
  ["volumeDevices", "devicePath"],
  ["volumes", "name"],
  ["imagePullSecrets", "name"],
  ["hostAliases", "ip"],
  ["topologySpreadConstraints", "topologyKey"],
  ["schedulingGates", "name"],
  ["resourceClaims", "name"],
]);

/** Kubernetes' strategic merge patch, for a pod template. */
export function strategicMerge(base: object, patch: JsonObject): Checked<JsonObject> {
  const problems: Problem[] = [];

  function mergeValue(current: unknown, change: unknown, path: Path): unknown {
    const key = MERGE_KEYS.get(path.at(-1));
    if (key && Array.isArray(change))
      return mergeList(Array.isArray(current) ? current : [], change, key, path);
    // Deeper down, the same word may be the key of a label.
    if (key && path.at(-2) === "spec")
      problems.push({ path, message: 'must be a list; start each item with "- "' });
    return isObject(change) ? mergeObject(isObject(current) ? current : {}, change, path) : change;
  }

  function mergeObject(
    current: JsonObject,
    { $patch, $retainKeys, ...change }: JsonObject,
    path: Path,
  ): JsonObject {
    if ($patch === "delete") return {};
    if ($patch !== undefined && $patch !== "replace") {
      problems.push({ path: [...path, "$patch"], message: "unknown directive; allowed: replace, delete" });
    }
    const retained = ([name]: [string, unknown]): boolean =>
      !Array.isArray($retainKeys) || $retainKeys.includes(name);
    const merged = new Map($patch === "replace" ? [] : Object.entries(current).filter(retained));
    for (const [name, value] of Object.entries(change)) {
      if (name.startsWith("$")) {
        problems.push({ path: [...path, name], message: "unknown directive; allowed: $patch, $retainKeys" });
      } else if (value === null) merged.delete(name);
      else merged.set(name, mergeValue(merged.get(name), value, [...path, name]));
    }
    return Object.fromEntries(merged);
  }

  function mergeList(current: JsonObject[], changes: unknown[], key: string, path: Path): JsonObject[] {
    const isReplace = (change: unknown): boolean => isObject(change) && change.$patch === "replace";
    const untouched = new Map(changes.some(isReplace) ? [] : current.map((item) => [item[key], item]));
    const patched = new Map<unknown, JsonObject>();
    changes.forEach((change, index) => {
      if (isReplace(change)) return;
      if (!isObject(change) || change[key] === undefined) {
        problems.push({
          path: [...path, index],
          message: `needs "${key}", which says what to merge it with`,
        });
        return;
      }
      const item = patched.get(change[key]) ?? untouched.get(change[key]) ?? {};
      untouched.delete(change[key]);
      if (change.$patch !== "delete") patched.set(change[key], mergeObject(item, change, [...path, index]));
    });
    const position = (item: JsonObject): number => current.findIndex((other) => other[key] === item[key]);
    return interleave([...untouched.values()], [...patched.values()], position);
  }

  const merged = mergeObject({ ...base }, patch, []);
  return problems.length > 0 ? invalid(problems) : valid(merged);
}

/** kubectl's order: the patch's items lead, except where an untouched item already stood before one of them. */
function interleave<T>(untouched: T[], patched: readonly T[], position: (item: T) => number): T[] {
  const merged: T[] = [];
  for (const item of patched) {
    while (untouched[0] && position(untouched[0]) < position(item)) merged.push(untouched.shift() as T);
    merged.push(item);
  }
  return [...merged, ...untouched];
}

import { type F5EPPSpec, parseF5EPP, spec as specSchema } from "../../cluster/api/f5epp.ts";
import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { Path, Problem } from "../../core/schema/problem.ts";

const MAX_ROUNDS = 6;

/** The spec with its defaults, less whatever is wrong in it: a newer BNK may add fields unknown here. */
export function salvageSpec(epp: StoredF5EPP): { spec: F5EPPSpec; problems: Problem[] } {
  const first = parseF5EPP(epp);
  if (first.ok) return { spec: first.value.spec, problems: [] };
  const { problems } = first;
  const copy = structuredClone(epp);
  let parsed: ReturnType<typeof parseF5EPP> = first;
  for (let round = 0; !parsed.ok && round < MAX_ROUNDS; round++) {
    for (const { path } of parsed.problems) drop(copy, path);
    parsed = parseF5EPP(copy);
  }
  if (parsed.ok) return { spec: parsed.value.spec, problems };
  const bare = specSchema.parse({ poolRef: { name: "unnamed" }, engine: "vllm" });
  const name = epp.spec?.poolRef?.name;
  return {
    spec: { ...bare, poolRef: { ...bare.poolRef, name: typeof name === "string" ? name : "" } },
    problems,
  };
}

/** Removes the deepest field on the path that exists. */
function drop(value: unknown, [step = "", ...rest]: Path): boolean {
  if (!isObject(value) || !Object.hasOwn(value, step)) return false;
  if (!drop(value[step], rest)) delete (value as JsonObject)[step];
  return true;
}

import type { Path } from "../../core/schema/problem.ts";
import type { HttpRoute, Reference } from "./kinds.ts";

/** A backendRef with Gateway API's defaults filled in. */
export interface BackendRef extends Reference {
  group: string;
  kind: string;
  namespace: string;
  weight: number;
  rule: number;
  path: Path;
}

export function backendsOf({ metadata, spec }: HttpRoute): BackendRef[] {
  const defaults = { group: "", kind: "Service", namespace: metadata.namespace ?? "", weight: 1 };
  return (spec?.rules ?? []).flatMap(({ backendRefs = [] }, rule) =>
    backendRefs.map((ref, index) => ({
      ...defaults,
      ...ref,
      rule,
      path: ["spec", "rules", rule, "backendRefs", index],
    })),
  );
}

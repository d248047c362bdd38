import { F5EPP_KIND } from "../api/kinds.ts";
import { isObject } from "../json.ts";
import { keyOf } from "../kube/objects.ts";
import { type Rendered, type RenderOptions, renderF5EPP } from "../render/children.ts";
import { nearest } from "../schema/problem.ts";
import { poolOf } from "../snapshot/snapshot.ts";
import { type Located, report } from "./yaml.ts";

/** Renders the F5EPPs among some manifests. Errors and warnings start with their file and line. */
export function renderManifests(
  documents: readonly Located[],
  options: RenderOptions,
): { rendered: Rendered[]; errors: string[]; warnings: string[] } {
  const rendered: Rendered[] = [];
  const errors: string[] = [];
  const warnings: string[] = [];
  const claims = new Map<string, Located>();

  for (const document of documents.filter(isMeantAsF5EPP)) {
    const result = renderF5EPP(document.value, options);
    if (!result.ok) {
      for (const problem of result.problems) errors.push(report(document, problem));
      continue;
    }
    const { epp } = result.value;
    if (options.namespace && epp.metadata.namespace !== options.namespace) {
      const message = `differs from --namespace ${options.namespace}; drop the flag, or make them agree`;
      errors.push(report(document, { path: ["metadata", "namespace"], message }));
    }
    const path = ["spec", "poolRef", "name"];
    const first = claims.getOrInsert(keyOf(poolOf(epp)), document);
    if (first !== document) {
      const message = `a pool has one F5EPP, and ${first.locate(path)} names it too; remove one`;
      errors.push(report(document, { path, message }));
    }
    rendered.push(result.value);
    warnings.push(...result.value.warnings.map((warning) => report(document, warning)));
  }
  return { rendered, errors, warnings };
}

/** Includes a near miss, which should be corrected and not passed over as some other kind. */
function isMeantAsF5EPP({ value }: Located): boolean {
  if (!isObject(value)) return false;
  if (typeof value.kind !== "string") return value.apiVersion === F5EPP_KIND.apiVersion;
  return nearest(value.kind, [F5EPP_KIND.kind]) !== undefined;
}

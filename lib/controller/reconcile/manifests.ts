import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import { keyOf } from "../../cluster/kube/objects.ts";
import { type Located, report } from "../../cluster/manifest/yaml.ts";
import { isObject } from "../../core/json.ts";
import { nearest } from "../../core/schema/problem.ts";
import { type Rendered, type RenderOptions, renderF5EPP } from "../render/children.ts";
import { poolOf } from "./snapshot.ts";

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

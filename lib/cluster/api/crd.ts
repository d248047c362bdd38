import { type OpenApiSchema, toOpenApi } from "../../core/schema/openapi.ts";
import { CRD, type CustomResourceDefinition, crdNameOf, type KubeObject, typeMeta } from "../kube/objects.ts";
import { spec } from "./f5epp.ts";
import { F5EPP_KIND } from "./kinds.ts";
import { APP_NAME, MANAGED_BY, MANAGER } from "./names.ts";
import { CONDITION_TYPES, status } from "./status.ts";

export const CRD_NAME: string = crdNameOf(F5EPP_KIND);

export const FOREIGN_CRD: string = `kubectl-epp did not install the CRD ${CRD_NAME}, so F5's controller is probably in charge and nothing is written. Pass --take-over if it is not running`;

/** BNK installs a CRD of the same name, and where it has, F5's controller is in charge. */
export function isOurCrd(crd: KubeObject): boolean {
  // Helm puts its own name in managed-by, so the chart marks its CRDs with the other label.
  return [MANAGED_BY, APP_NAME].some((label) => crd.metadata.labels?.[label] === MANAGER);
}

/** Released CRDs are recognised by these words, so they must not change. */
const SIGNATURE = ` Defined by ${MANAGER}.`;

interface Versions {
  versions: { schema?: { openAPIV3Schema?: { description?: string } } }[];
}

export function signed(crd: CustomResourceDefinition): CustomResourceDefinition {
  const copy = structuredClone(crd);
  for (const { schema } of (copy.spec as Versions).versions)
    if (schema?.openAPIV3Schema) schema.openAPIV3Schema.description += SIGNATURE;
  return copy;
}

/** Applying another project's CRD over ours leaves our label, but replaces `versions` whole. */
export function isStillOurs(crd: CustomResourceDefinition): boolean {
  const { versions } = crd.spec as Versions;
  return (
    isOurCrd(crd) && versions.some(({ schema }) => schema?.openAPIV3Schema?.description?.endsWith(SIGNATURE))
  );
}

const conditionPath = (type: string, field: string): string =>
  `.status.conditions[?(@.type=="${type}")].${field}`;

const PRINTER_COLUMNS: readonly object[] = [
  { name: "Pool", type: "string", jsonPath: ".spec.poolRef.name" },
  { name: "Engine", type: "string", jsonPath: ".spec.engine" },
  { name: "Mode", type: "string", jsonPath: ".spec.mode", priority: 1 },
  { name: "Ready", type: "integer", jsonPath: ".status.readyReplicas" },
  ...CONDITION_TYPES.map((type) => ({
    name: type,
    type: "string",
    jsonPath: conditionPath(type, "status"),
    priority: type === "Available" ? 0 : 1,
  })),
  // A blocked condition repeats the reason of the first False one, so this column shows the root cause.
  { name: "Reason", type: "string", jsonPath: conditionPath("Available", "reason") },
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
];

export function rootSchemas(): Record<"spec" | "status", OpenApiSchema> {
  return {
    spec: { ...toOpenApi(spec), description: "The picker that is wanted." },
    status: { ...toOpenApi(status), description: "What the controller last saw and did." },
  };
}

export function f5eppCrd(): CustomResourceDefinition {
  const { apiVersion, kind, plural } = F5EPP_KIND;
  const [group, version] = apiVersion.split("/");
  return signed({
    ...typeMeta(CRD),
    metadata: { name: CRD_NAME, labels: { [MANAGED_BY]: MANAGER } },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase() },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: PRINTER_COLUMNS,
          schema: {
            openAPIV3Schema: {
              type: "object",
              description: "The Endpoint Picker of one InferencePool.",
              required: ["spec"],
              properties: {
                apiVersion: { type: "string" },
                kind: { type: "string" },
                metadata: { type: "object" },
                ...rootSchemas(),
              },
            },
          },
        },
      ],
    },
  });
}

import type { z } from "zod";
import { MANAGED_BY, MANAGER } from "../../cluster/api/names.ts";
import {
  CRD,
  type CustomResourceDefinition,
  crdNameOf,
  type Kind,
  typeMeta,
} from "../../cluster/kube/objects.ts";
import { toOpenApi } from "../../core/schema/openapi.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET } from "./kinds.ts";
import { functionSpec, functionStatus, setSpec, setStatus } from "./schema.ts";

interface Definition {
  description: string;
  spec: z.ZodType;
  status: z.ZodType;
  shortNames?: string[];
  columns: [name: string, type: string, jsonPath: string][];
}

/** For a cluster that lacks Loom's own. */
export function networkFunctionCrds(): CustomResourceDefinition[] {
  return [
    crdOf(NETWORK_FUNCTION, {
      description: "One instance of a P4 program.",
      spec: functionSpec,
      status: functionStatus,
      shortNames: ["nf", "nfs"],
      columns: [
        ["Target", "string", ".spec.targetName"],
        ["Phase", "string", ".status.phase"],
        ["Ready", "string", '.status.conditions[?(@.type=="Ready")].status'],
      ],
    }),
    crdOf(NETWORK_FUNCTION_SET, {
      description: "Keeps a number of NetworkFunctions, made from a template.",
      spec: setSpec,
      status: setStatus,
      columns: [
        ["Desired", "integer", ".spec.replicas"],
        ["Ready", "integer", ".status.readyReplicas"],
        ["Available", "integer", ".status.availableReplicas"],
      ],
    }),
  ];
}

function crdOf(
  of: Kind,
  { description, spec, status, shortNames, columns }: Definition,
): CustomResourceDefinition {
  const { apiVersion, kind, plural } = of;
  const [group, name] = apiVersion.split("/");
  const properties = { spec: toOpenApi(spec), status: toOpenApi(status) };
  const version = {
    name,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [...columns, ["Age", "date", ".metadata.creationTimestamp"]].map(
      ([name, type, jsonPath]) => ({ name, type, jsonPath }),
    ),
    schema: { openAPIV3Schema: { type: "object", description, required: ["spec"], properties } },
  };
  const names = { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames };
  return {
    ...typeMeta(CRD),
    metadata: { name: crdNameOf(of), labels: { [MANAGED_BY]: MANAGER } },
    spec: { group, scope: "Namespaced", names, versions: [version] },
  };
}

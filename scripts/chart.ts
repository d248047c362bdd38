// Rewrites the parts of deploy/chart that come from the source: bun scripts/chart.ts
import { join } from "node:path";
import { z } from "zod";
import { toYaml } from "../lib/cluster/manifest/yaml.ts";
import { crdsOf } from "../lib/controller/install/objects.ts";
import { rbacFor } from "../lib/controller/install/rbac.ts";
import { CONTROLLER_NAMES, MAX_NAMESPACES } from "../lib/controller/reconcile/choices.ts";
import { IMAGE_PATTERN } from "../lib/controller/render/options.ts";
import { namespaceName, objectName, optionalObjectName } from "../lib/core/schema/fields.ts";

export const CHART: string = join(import.meta.dir, "../deploy/chart");

const image = z.string().regex(new RegExp(`^$|${IMAGE_PATTERN.source}`));
const unique = { uniqueItems: true };

/** Helm checks values against this, so a mistyped key or a quoted "false" is refused and not ignored. */
const values = z.strictObject({
  image,
  imagePullSecrets: z.array(objectName),
  namespaces: z.array(namespaceName).max(MAX_NAMESPACES).meta(unique),
  controllers: z.array(z.enum(CONTROLLER_NAMES)).min(1).meta(unique),
  replicas: z.int().min(1).max(5),
  logLevel: z.enum(["debug", "info", "warn", "error"]),
  takeOver: z.boolean(),
  picker: z.strictObject({
    image,
    tlsSecret: optionalObjectName,
    shim: z.boolean(),
    allowPrivilegedPods: z.boolean().optional(),
  }),
  endpointPicker: z.strictObject({
    disableTLS: z.boolean(),
    skipVerify: z.boolean().nullish(),
    enableSecureVerify: z.boolean().nullish(),
  }),
  fluentBit: z.strictObject({ image, tlsSecret: optionalObjectName }),
  resources: z.looseObject({}).optional(),
  nodeSelector: z.record(z.string(), z.string()).optional(),
  tolerations: z.array(z.looseObject({})).optional(),
  // Helm adds it to a subchart's values.
  global: z.looseObject({}).optional(),
});

/** Paths in the chart, and what each holds. */
export function generatedFiles(): Record<string, object> {
  const choices = [...CONTROLLER_NAMES.map((name) => [name]), CONTROLLER_NAMES];
  return {
    "values.schema.json": z.toJSONSchema(values, { target: "draft-7" }),
    "generated/rights.yaml": Object.fromEntries(choices.map((names) => [names.join(), rbacFor(names)])),
    ...Object.fromEntries(CONTROLLER_NAMES.map((name) => [`generated/${name}-crds.yaml`, crdsOf([name])])),
  };
}

if (import.meta.main) {
  for (const [path, content] of Object.entries(generatedFiles())) {
    const text = path.endsWith(".json")
      ? JSON.stringify(content)
      : `# Written by scripts/chart.ts.\n${toYaml(content)}`;
    await Bun.write(join(CHART, path), text);
  }
}

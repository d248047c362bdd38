import { z } from "zod";
import { INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import type { KubeObject } from "../../cluster/kube/objects.ts";
import { type Located, report } from "../../cluster/manifest/yaml.ts";
import { Invalid } from "../../core/failure.ts";
import { isObject } from "../../core/json.ts";
import { validate } from "../../core/schema/validate.ts";
import { isHelmValues, oldPickerFromValues } from "./helm-values.ts";
import { choosePool, type OldPicker, ofKind, oldPickerIn, PICKER_WORKLOADS } from "./old-picker.ts";

const object = z.looseObject({ apiVersion: z.string(), metadata: z.looseObject({ name: z.string() }) });
const labels = z.record(z.string(), z.string());

/** The fields that the API server would have required, and that are read without a second look. */
const SHAPES: Readonly<Record<string, z.ZodType>> = {
  InferencePool: object.extend({
    spec: z.looseObject({
      selector: z.looseObject({ matchLabels: labels }),
      targetPorts: z.array(z.looseObject({ number: z.int() })).min(1),
    }),
  }),
  Service: object.extend({ spec: z.looseObject({}) }),
  ...Object.fromEntries(
    PICKER_WORKLOADS.map(({ kind }) => [
      kind,
      object.extend({
        spec: z.looseObject({
          template: z.looseObject({
            spec: z.looseObject({
              containers: z.array(
                z.looseObject({
                  args: z.array(z.unknown()).optional(),
                  env: z.array(z.looseObject({})).optional(),
                }),
              ),
            }),
          }),
        }),
      }),
    ]),
  ),
};

/** Reads a picker from its manifests, or from the values of its Helm release, whose name is the pool's. */
export function oldPickerInFiles(
  documents: readonly Located[],
  poolName: string | undefined,
  namespace: string | undefined,
): OldPicker {
  const objects = documents.flatMap(objectIn);
  const values = documents.filter(({ value }) => isHelmValues(value));
  if (values.length > 0 && ofKind(objects, INFERENCE_POOL).length === 0) {
    if (!poolName)
      throw new Invalid(
        "Helm values do not hold their release's name; give it, as in: migrate RELEASE -f values.yaml",
      );
    return oldPickerFromValues(values, { name: poolName, namespace }, objects);
  }
  const placed = objects.map((each) => ({ ...each, metadata: { namespace, ...each.metadata } }));
  return oldPickerIn(placed, choosePool(placed, poolName));
}

function objectIn(document: Located): KubeObject[] {
  const { value } = document;
  if (!isObject(value) || typeof value.kind !== "string" || !value.metadata) return [];
  const checked = validate(
    Object.hasOwn(SHAPES, value.kind) ? (SHAPES[value.kind] as z.ZodType) : object,
    value,
  );
  if (checked.ok) return [checked.value as KubeObject];
  throw new Invalid(checked.problems.map((problem) => report(document, problem)).join("\n"));
}

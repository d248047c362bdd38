import { z } from "zod";
import { selects } from "../../../../core/labels.ts";
import { definePlugin } from "../../plugin.ts";

const expression = z
  .strictObject({
    key: z.string().min(1),
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: z.array(z.string()).default([]),
  })
  .refine(({ operator, values }) => operator.endsWith("In") === values.length > 0, {
    path: ["values"],
    error: "In and NotIn need values, and the other operators take none",
  });

export const labelSelectorFilter = definePlugin({
  type: "label-selector-filter",
  aliases: ["by-label-selector"],
  parameters: z.strictObject({
    matchLabels: z.record(z.string(), z.string()).default({}),
    matchExpressions: z.array(expression).default([]),
  }),
  create: (selector) => ({
    filter: (_, endpoints) => endpoints.filter(({ labels }) => selects(selector, labels)),
  }),
});

import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

export const byLabelFilter = definePlugin({
  type: "by-label",
  parameters: z
    .strictObject({
      label: z.string().min(1),
      validValues: z.array(z.string()).default([]),
      allowsNoLabel: z.boolean().default(false),
    })
    .refine(
      ({ validValues, allowsNoLabel }) => validValues.length > 0 || allowsNoLabel,
      "no endpoint could pass; give validValues, or set allowsNoLabel",
    ),
  create: ({ label, validValues, allowsNoLabel }) => ({
    filter: (_, endpoints) =>
      endpoints.filter(({ labels }) => {
        const value = labels[label];
        return value === undefined ? allowsNoLabel : validValues.includes(value);
      }),
  }),
});

import { z } from "zod";

/** One rule in its two languages, side by side so that they cannot drift apart unseen. */
export interface Rule<T> {
  /** What the API server evaluates. */
  cel: string;
  /** The same test offline. Absent for a rule about updates, which a file alone cannot break. */
  holds?(value: T): boolean;
  /** The child to blame, if not the value itself. */
  field?: string;
  message: string;
}

export function withRules<S extends z.ZodType>(schema: S, rules: readonly Rule<z.output<S>>[]): S {
  return schema
    .superRefine((value, context) => {
      for (const { holds, field, message } of rules) {
        if (holds?.(value) === false)
          context.addIssue({ code: "custom", path: field ? [field] : [], message });
      }
    })
    .meta({
      "x-kubernetes-validations": rules.map(({ cel, field, message }) => ({
        rule: cel,
        message,
        ...(field && { fieldPath: `.${field}` }),
      })),
    });
}

/** A field that the schema knows only so that it can refuse it with advice. */
export function forbidden<T>(field: keyof T & string, message: string): Rule<T> {
  return { cel: `!has(self.${field})`, holds: (value) => value[field] === undefined, field, message };
}

/** An object whose keys belong to someone else's schema. */
export const anyObject = z.looseObject({});

export type Labels = Readonly<Record<string, string>>;

/** Kubernetes' full form of label selector. */
export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: readonly { key: string; operator: string; values?: readonly string[] }[];
}

/** An empty selector selects everything, and an unknown operator nothing. */
export function selects({ matchLabels, matchExpressions }: LabelSelector, labels: Labels = {}): boolean {
  return (
    Object.entries(matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (matchExpressions ?? []).every(({ key, operator, values }) => {
      if (operator === "Exists") return Object.hasOwn(labels, key);
      if (operator === "DoesNotExist") return !Object.hasOwn(labels, key);
      return operator === (values?.includes(labels[key] as string) ? "In" : "NotIn");
    })
  );
}

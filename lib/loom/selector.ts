type Labels = Record<string, string>;

interface Selector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export const MISMATCH = "must select the template's labels, and not be empty; change one to fit the other";

export function matches({ matchLabels = {}, matchExpressions = [] }: Selector, labels: Labels = {}): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const present = Object.hasOwn(labels, key);
      const listed = present && values.includes(labels[key] as string);
      return { In: listed, NotIn: !listed, Exists: present, DoesNotExist: !present }[operator];
    })
  );
}

/** If not, a set would never count what it creates, and would create for ever. */
export function selectsTemplate(spec: {
  selector: Selector;
  template: { metadata?: { labels?: Labels } };
}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = spec.selector;
  const labels = spec.template.metadata?.labels;
  const isEmpty = Object.keys(matchLabels).length + matchExpressions.length === 0;
  return !isEmpty && labels !== undefined && matches(spec.selector, labels);
}

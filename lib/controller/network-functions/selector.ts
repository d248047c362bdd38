import { type LabelSelector, type Labels, selects } from "../../core/labels.ts";

export const MISMATCH = "must select the template's labels, and not be empty; change one to fit the other";

/** Whether the selector matches the template. A set whose selector does not would create for ever. */
export function selectsTemplate(spec: {
  selector: LabelSelector;
  template: { metadata?: { labels?: Labels } };
}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = spec.selector;
  const labels = spec.template.metadata?.labels;
  const isEmpty = Object.keys(matchLabels).length + matchExpressions.length === 0;
  return !isEmpty && labels !== undefined && selects(spec.selector, labels);
}

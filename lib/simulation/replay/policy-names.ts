/** Apart from the policies, so that --help loads no scheduler. */
export const POLICY_NAMES = ["default", "llm-d", "lmetric", "dynamo", "round-robin"] as const;

export type PolicyName = (typeof POLICY_NAMES)[number];

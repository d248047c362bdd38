/** Apart from the policies, so that --help loads no scheduler. */
export const POLICY_NAMES = ["default", "llm-d", "lmetric", "dynamo", "round-robin"] as const;

export type PolicyName = (typeof POLICY_NAMES)[number];

/** How much of a response a gateway shows its picker. With `headers`, the picker also sees when it ends. */
export const RESPONSE_VIEWS = ["bodies", "headers", "none"] as const;

export type ResponseView = (typeof RESPONSE_VIEWS)[number];

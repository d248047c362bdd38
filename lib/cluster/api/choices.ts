// These lists are kept apart from the schemas, so that `--help` can show them without loading zod.
export const ENGINE_NAMES = ["vllm", "dynamo", "sglang"] as const;
export const MODES = ["aggregated", "disaggregated"] as const;

export type EngineName = (typeof ENGINE_NAMES)[number];

/** What a request may decide for itself, if the operator says so. */
export const TRUSTABLE = ["model-rewrite", "kv-transfer"] as const;

export type Trustable = (typeof TRUSTABLE)[number];

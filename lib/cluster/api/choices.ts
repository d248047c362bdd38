// These lists are kept apart from the schemas, so that `--help` can show them without loading zod.
export const ENGINE_NAMES = ["vllm", "dynamo", "sglang"] as const;
export const MODES = ["aggregated", "disaggregated"] as const;

export type EngineName = (typeof ENGINE_NAMES)[number];

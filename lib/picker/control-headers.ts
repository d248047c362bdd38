/** The headers that tell the picker how to treat a request: llm-d's name, which wins, and then upstream's. */
export const CONTROL_HEADERS = {
  objective: ["x-llm-d-inference-objective", "x-gateway-inference-objective"],
  fairnessId: ["x-llm-d-inference-fairness-id", "x-gateway-inference-fairness-id"],
  modelRewrite: ["x-llm-d-model-name-rewrite", "x-gateway-model-name-rewrite"],
  ttftObjective: ["x-llm-d-slo-ttft-ms", "x-slo-ttft-ms"],
  tpotObjective: ["x-llm-d-slo-tpot-ms", "x-slo-tpot-ms"],
} as const;

export function controlHeader(
  headers: Readonly<Record<string, string | undefined>>,
  header: keyof typeof CONTROL_HEADERS,
): string | undefined {
  const [llmD, upstream] = CONTROL_HEADERS[header];
  return headers[llmD] ?? headers[upstream];
}

/** The headers that tell the picker how to treat a request, each by upstream's name and by llm-d's. */
export const CONTROL_HEADERS = {
  objective: ["x-gateway-inference-objective", "x-llm-d-inference-objective"],
  fairnessId: ["x-gateway-inference-fairness-id", "x-llm-d-inference-fairness-id"],
  modelRewrite: ["x-gateway-model-name-rewrite", "x-llm-d-model-name-rewrite"],
  ttftObjective: ["x-slo-ttft-ms", "x-llm-d-slo-ttft-ms"],
  tpotObjective: ["x-slo-tpot-ms", "x-llm-d-slo-tpot-ms"],
} as const;

/**
 * Where a request has both names, that of the project whose configuration runs wins. It is the one
 * that the gateway sets, and a client must not override it with its twin.
 */
export function controlHeader(
  headers: Readonly<Record<string, string | undefined>>,
  header: keyof typeof CONTROL_HEADERS,
  isLlmD = false,
): string | undefined {
  const [upstream, llmD] = CONTROL_HEADERS[header];
  return isLlmD ? (headers[llmD] ?? headers[upstream]) : (headers[upstream] ?? headers[llmD]);
}

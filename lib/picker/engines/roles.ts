/** llm-d's label serves vLLM and SGLang. Dynamo has two, and the older one refines the type `worker`. */
export const ROLE_LABELS = [
  "llm-d.ai/role",
  "nvidia.com/dynamo-sub-component-type",
  "nvidia.com/dynamo-component-type",
] as const;

interface ServingRole {
  /** The value of the pod's role label, if it has one. */
  label?: string;
  prefill: boolean;
  decode: boolean;
}

const PREFILL = new Set(["prefill", "encode-prefill", "prefill-decode", "both", "encode-prefill-decode"]);
const DECODE = new Set(["decode", "prefill-decode", "both", "encode-prefill-decode", "worker"]);

/** Which halves of a request a pod takes in disaggregated mode. One without a role only decodes. */
export function roleOf(labels: Readonly<Record<string, string>>): ServingRole {
  const label = ROLE_LABELS.map((key) => labels[key]).find(Boolean);
  if (!label) return { prefill: false, decode: true };
  return { label, prefill: PREFILL.has(label), decode: DECODE.has(label) };
}

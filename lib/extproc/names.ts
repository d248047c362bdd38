export const PROCESS_METHOD = "/envoy.service.ext_proc.v3.ExternalProcessor/Process";

export const DESTINATION = "x-gateway-destination-endpoint";
export const SUBSET = `${DESTINATION}-subset`;
export const SERVED = `${DESTINATION}-served`;

export const LB_NAMESPACE = "envoy.lb";
export const SUBSET_NAMESPACE = "envoy.lb.subset_hint";

/** Gateways and sidecars obey these, so a client's own copies must not get past the picker. */
export const ROUTING_HEADERS: readonly string[] = [
  SUBSET,
  SERVED,
  "x-gateway-inference-objective",
  "x-gateway-inference-fairness-id",
  "x-gateway-model-name-rewrite",
  // llm-d's sidecar.
  "x-prefiller-host-port",
  "x-encoder-hosts-ports",
  "x-data-parallel-host-port",
  // Dynamo's frontend, and the older names that it still takes.
  "x-dynamo-worker-instance-id",
  "x-dynamo-prefill-instance-id",
  "x-dynamo-dp-rank",
  "x-dynamo-prefill-dp-rank",
  "x-dynamo-routing-mode",
  "x-worker-instance-id",
  "x-prefill-instance-id",
  "x-dp-rank",
  "x-prefill-dp-rank",
  // vLLM's own, which names a rank inside a pod.
  "x-data-parallel-rank",
];

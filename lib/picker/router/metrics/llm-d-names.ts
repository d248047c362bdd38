/** The metrics that llm-d's autoscaling guides query, and their names there. */
export const LLM_D_NAMES: Readonly<Record<string, string>> = {
  inference_objective_running_requests: "llm_d_epp_request_running",
  inference_objective_request_ttft_seconds: "llm_d_epp_request_ttft_seconds",
  inference_extension_flow_control_queue_size: "llm_d_epp_flow_control_queue_size",
  inference_extension_flow_control_queue_bytes: "llm_d_epp_flow_control_queue_bytes",
  inference_extension_flow_control_pool_saturation: "llm_d_epp_flow_control_pool_saturation",
  inference_extension_scheduler_attempts_total: "llm_d_epp_scheduler_attempts_total",
  inference_pool_ready_pods: "llm_d_epp_ready_endpoints",
};

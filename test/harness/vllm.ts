/** The environment in which a CPU build of vLLM runs on one thread, and calls nothing outside. */
export const VLLM_ON_CPU = {
  VLLM_NO_USAGE_STATS: "1",
  DO_NOT_TRACK: "1",
  HF_HUB_OFFLINE: "1",
  VLLM_TARGET_DEVICE: "cpu",
  OMP_NUM_THREADS: "1",
  VLLM_CPU_OMP_THREADS_BIND: "nobind",
  VLLM_HOST_IP: "127.0.0.1",
  GLOO_SOCKET_IFNAME: "lo",
  TORCHDYNAMO_DISABLE: "1",
  VLLM_ENABLE_V1_MULTIPROCESSING: "0",
  VLLM_SERVER_DEV_MODE: "1",
  PYTHONDONTWRITEBYTECODE: "",
};

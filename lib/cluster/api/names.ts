/** The field manager of every write, and the value of the managed-by label. */
export const MANAGER = "kubectl-epp";
export const MANAGED_BY = "app.kubernetes.io/managed-by";
export const APP_NAME = "app.kubernetes.io/name";

export const PICKER_CONTAINER = "epp";
export const SHIM_CONTAINER = "shim";
export const FLUENT_BIT_CONTAINER = "fluent-bit";
/** Runs before fluent-bit, and logs why forwarding is off if the client certificate cannot be used. */
export const FLUENTD_CHECK_CONTAINER = "fluentd-check";

export const CONFIG_VOLUME = "epp-config";
export const CONFIG_DIRECTORY = "/etc/epp";

/** The keys of every TLS Secret that a picker's pod mounts. */
export const TLS_FILES = { certificate: "tls.crt", key: "tls.key", authority: "ca.crt" } as const;

export const PORTS = { extProc: 9002, health: 9003, metrics: 9090 } as const;

/** How long a stopping picker waits for open requests. Their replies stream through it, and can be long. */
export const DRAIN_SECONDS = 120;

/** How a picker's pod tells `serve` what to serve. A podTemplate may set none of them. */
export const PICKER_ENV = {
  poolName: "EPP_POOL_NAME",
  poolNamespace: "EPP_POOL_NAMESPACE",
  eppConfig: "EPP_CONFIG",
  poolConfig: "EPP_CONFIG_FILE",
} as const;

/** The name of every child but the ConfigMap. */
export function pickerName(pool: string): string {
  return `${pool}-epp`;
}

export function configMapName(pool: string): string {
  return `${pool}-epp-config`;
}

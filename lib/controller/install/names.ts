export const DEFAULT_CONTROLLER_NAMESPACE = "kubectl-epp-system";
export const CONTROLLER_NAME = "kubectl-epp-controller";
export const CONTROLLER_HTTP_PORT = 8080;

/** On all of an installation but its CRDs and namespace. Its value is the controller's namespace. */
export const INSTALLATION_LABEL = "kubectl-epp/installation";

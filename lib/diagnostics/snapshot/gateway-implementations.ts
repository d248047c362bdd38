/** Gateways by the controllerName of their class, or where that cannot be read by the class's usual name. */
const IMPLEMENTATIONS = {
  istio: { controller: /^istio\.io\/|^openshift\.io\/gateway-controller/, className: /^istio$/ },
  nginx: { controller: /^gateway\.nginx\.org\//, className: /^nginx$/ },
  kgateway: { controller: /^kgateway\.dev\/kgateway$/, className: /^kgateway$/ },
  envoyGateway: { controller: /^gateway\.envoyproxy\.io\//, className: /^(eg|envoy-gateway)$/ },
  gke: { controller: /^networking\.gke\.io\/gateway$/, className: /^gke-l7-/ },
} as const;

export type GatewayImplementation = keyof typeof IMPLEMENTATIONS;

export function implementationOf(className = "", controllerName = ""): GatewayImplementation | undefined {
  // kgateway's controller also runs this other proxy, which is not Envoy.
  if (className.includes("agentgateway")) return undefined;
  return (Object.keys(IMPLEMENTATIONS) as GatewayImplementation[]).find((name) =>
    controllerName
      ? IMPLEMENTATIONS[name].controller.test(controllerName)
      : IMPLEMENTATIONS[name].className.test(className),
  );
}

import { cases } from "../../../../../test/harness/cases.ts";
import { object } from "../../../../../test/harness/scene.ts";
import { WIRING_CHECKS } from "./checks.ts";

const set = Object.assign;
const POOL_GROUP = "inference.networking.k8s.io";

const behind = (controllerName) => (scene) => set(scene.gatewayClass.spec, { controllerName });

function routeFrom(scene, namespace) {
  scene.route.metadata.namespace = namespace;
  scene.route.spec.parentRefs[0].namespace = "llm";
  scene.backend.namespace = "llm";
  scene.gateway.spec.listeners[0].allowedRoutes = { namespaces: { from: "All" } };
  const spec = {
    from: [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace }],
    to: [{ group: POOL_GROUP, kind: "InferencePool" }],
  };
  scene.grant = scene.add(object("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", "routes", { spec }));
}

const answered =
  (status, reason) =>
  ({ route }) =>
    set(route, {
      status: {
        parents: [
          {
            parentRef: { name: "edge" },
            conditions: [{ type: "ResolvedRefs", status, reason, message: "said the gateway" }],
          },
        ],
      },
    });

const checks = WIRING_CHECKS.filter(({ code }) => code < "EPP230" && code !== "EPP215");

cases(checks, [
  [
    "EPP201",
    "no route",
    {
      healthy: (scene) => scene.idle(),
      broken: (scene) => scene.remove(scene.route),
      says: "No route leads to InferencePool llama",
    },
  ],
  [
    "EPP201",
    "a route with the pool's name mistyped",
    {
      healthy: (scene) => scene.idle(),
      broken: ({ backend }) => set(backend, { name: "lama" }),
      severity: "error",
      says: '"path":"/spec/rules/0/backendRefs/0/name","value":"llama"',
    },
  ],
  [
    "EPP202",
    "no group",
    {
      healthy: (scene) => scene.idle(),
      broken: ({ backend }) => delete backend.group,
      says: `"value":"${POOL_GROUP}"`,
    },
  ],
  [
    "EPP202",
    "the group of an earlier release",
    { broken: ({ backend }) => set(backend, { group: "inference.networking.x-k8s.io" }) },
  ],
  [
    "EPP202",
    "the only route goes to the model servers' Service, where a second one is harmless",
    {
      healthy(scene) {
        scene.add(object("v1", "Service", "llama", { spec: {} }));
        scene.route.spec.rules.push({ backendRefs: [{ name: "llama", port: 8000 }] });
      },
      broken: ({ route }) => route.spec.rules.shift(),
      severity: "warning",
      says: "around the picker",
    },
  ],
  [
    "EPP203",
    "the grant is for another namespace",
    {
      healthy: (scene) => routeFrom(scene, "web"),
      broken: ({ grant }) => set(grant.spec.from[0], { namespace: "other" }),
      says: '"kind":"ReferenceGrant"',
    },
  ],
  [
    "EPP204",
    "the Gateway is in another namespace",
    {
      broken: ({ gateway }) => set(gateway.metadata, { namespace: "f5-bnk" }),
      says: ["means the route's own", '/spec/parentRefs/0/namespace","value":"f5-bnk"'],
    },
  ],
  [
    "EPP204",
    "the files have the Gateway in another namespace",
    {
      given: { source: "files" },
      broken({ gateway }) {
        set(gateway.metadata, { namespace: "f5-bnk" });
        set(gateway.spec.listeners[0], { allowedRoutes: { namespaces: { from: "All" } } });
      },
      severity: "warning",
    },
  ],
  ["EPP204", "no Gateway", { broken: (scene) => scene.remove(scene.gateway), says: "does not exist" }],
  [
    "EPP204",
    "no class",
    { broken: (scene) => scene.remove(scene.gatewayClass), says: "no GatewayClass edge" },
  ],
  [
    "EPP204",
    "no parentRefs",
    { broken: ({ route }) => delete route.spec.parentRefs, says: "names no Gateway" },
  ],
  [
    "EPP204",
    "no such listener",
    {
      healthy: ({ route }) => set(route.spec.parentRefs[0], { sectionName: "http" }),
      broken: ({ route }) => set(route.spec.parentRefs[0], { sectionName: "https" }),
      says: "only http on 80",
    },
  ],
  [
    "EPP204",
    "the listener allows only its own namespace",
    {
      healthy: (scene) => routeFrom(scene, "web"),
      broken: ({ gateway }) => delete gateway.spec.listeners[0].allowedRoutes,
      says: "this one is in web",
    },
  ],
  [
    "EPP205",
    "the gateway does not know pools",
    {
      healthy: answered("True", "ResolvedRefs"),
      broken: answered("False", "InvalidKind"),
      says: ["said the gateway", "Inference Extension"],
    },
  ],
  [
    "EPP206",
    "kgateway's default timeout",
    {
      healthy: behind("kgateway.dev/kgateway"),
      broken: ({ route }) => delete route.spec.rules[0].timeouts,
      says: '{"request":"0s"}',
    },
  ],
  [
    "EPP206",
    "Istio needs none, Envoy Gateway does",
    {
      healthy: ({ route }) => delete route.spec.rules[0].timeouts,
      broken: behind("gateway.envoyproxy.io/gatewayclass-controller"),
    },
  ],
  [
    "EPP207",
    "a second pool gets weight",
    {
      healthy: ({ route, backend }) =>
        route.spec.rules[0].backendRefs.push({ ...backend, name: "qwen", weight: 0 }),
      broken: ({ route }) => set(route.spec.rules[0].backendRefs[1], { weight: 10 }),
      says: "llama and qwen",
    },
  ],
  [
    "EPP208",
    "a Service's port",
    {
      healthy: ({ backend }) => set(backend, { port: 8000 }),
      broken: ({ backend }) => set(backend, { port: 80 }),
    },
  ],
  [
    "EPP210",
    "the pool names the F5EPP instead of its Service",
    {
      broken: ({ pool }) => set(pool.spec.endpointPickerRef, { name: "chat" }),
      says: ["the F5EPP's name", `-p '{"spec":{"endpointPickerRef":{"name":"llama-epp"}}}'`],
    },
  ],
  [
    "EPP210",
    "the pool gives the F5EPP's kind",
    {
      broken: ({ pool }) =>
        set(pool.spec.endpointPickerRef, { kind: "F5EPP", group: "inference.k8s.f5.com" }),
      says: '"kind":"Service","group":""',
    },
  ],
  [
    "EPP210",
    "no endpointPickerRef",
    { broken: ({ pool }) => delete pool.spec.endpointPickerRef, says: '"port":{"number":9002}' },
  ],
  [
    "EPP211",
    "the health port",
    { broken: ({ pool }) => set(pool.spec.endpointPickerRef.port, { number: 9003 }), says: "9003" },
  ],
  [
    "EPP212",
    "another selector",
    { broken: ({ service }) => set(service.spec, { selector: { app: "old" } }), says: "it selects app=old" },
  ],
  [
    "EPP212",
    "another target",
    {
      broken: ({ service }) => set(service.spec.ports[0], { targetPort: "grpc-health" }),
      says: "goes to grpc-health",
    },
  ],
  [
    "EPP213",
    "scaled to 0 under FailOpen",
    {
      healthy: ({ pool }) => set(pool.spec.endpointPickerRef, { failureMode: "FailOpen" }),
      broken(scene) {
        scene.deployment.spec.replicas = 0;
        scene.remove(scene.pickerPod);
      },
      says: ["round robin", "scale deployment.apps/llama-epp --replicas=1"],
    },
  ],
  [
    "EPP214",
    "a port named for TCP",
    {
      broken: ({ service }) => set(service.spec.ports[0], { name: "tcp-epp", appProtocol: undefined }),
      says: "name tcp-epp",
    },
  ],
  [
    "EPP214",
    "an injected sidecar",
    { broken: ({ pickerPod }) => pickerPod.spec.containers.push({ name: "istio-proxy" }), severity: "info" },
  ],
  [
    "EPP220",
    "a mistyped label",
    {
      broken: ({ pool }) => set(pool.spec.selector.matchLabels, { app: "llama3" }),
      says: ["the closest is Deployment llama", '"value":{"app":"llama"}'],
    },
  ],
  [
    "EPP220",
    "nothing deployed",
    { broken: (scene) => scene.remove(scene.workload, ...scene.serverPods), says: "--show-labels" },
  ],
  [
    "EPP220",
    "a near miss in files",
    {
      given: { source: "files" },
      broken: ({ pool }) => set(pool.spec.selector.matchLabels, { app: "lama" }),
      severity: "warning",
    },
  ],
  [
    "EPP221",
    "one ready pod is enough, none is not",
    {
      healthy: ({ serverPods }) =>
        set(serverPods[0].status, {
          conditions: [{ type: "PodScheduled", status: "False", message: "Insufficient nvidia.com/gpu" }],
        }),
      broken: ({ serverPods }) => set(serverPods[1].status, { conditions: [] }),
      says: "llama-0: Insufficient nvidia.com/gpu",
    },
  ],
  [
    "EPP221",
    "scaled to 0",
    {
      broken(scene) {
        scene.workload.spec.replicas = 0;
        scene.remove(...scene.serverPods);
      },
      severity: "warning",
    },
  ],
  [
    "EPP222",
    "the application's label on the picker",
    {
      given: { source: "files" },
      healthy({ pool, workload }) {
        pool.spec.selector.matchLabels = { team: "chat" };
        workload.spec.template.metadata.labels.team = "chat";
      },
      broken: (scene) => scene.respec({ podTemplate: { metadata: { labels: { team: "chat" } } } }),
    },
  ],
]);

import { cases } from "../../../../../test/harness/cases.ts";
import { deployment, minutesAgo, object } from "../../../../../test/harness/scene.ts";
import { WIRING_CHECKS } from "./checks.ts";
import { networkPolicyFor } from "./picker-policy.ts";

const set = Object.assign;
const f5 = { vendor: "f5" };
const behind = (controllerName) => (scene) => set(scene.gatewayClass.spec, { controllerName });

const behindNginx =
  (...flags) =>
  (scene) => {
    behind("gateway.nginx.org/nginx-gateway-controller")(scene);
    const args = [
      "controller",
      "--gateway-ctlr-name=gateway.nginx.org/nginx-gateway-controller",
      "--gatewayclass=edge",
      ...flags,
    ];
    scene.nginx = { name: "nginx-gateway", args };
    const { metadata } = scene.add(deployment("ngf", scene.nginx, "nginx-gateway"));
    metadata.annotations = { "meta.helm.sh/release-name": "ngf" };
    metadata.labels = { "helm.sh/chart": "nginx-gateway-fabric-2.6.7" };
  };
const EXTENSION_ON = "--gateway-api-inference-extension";

function policy(scene, labels, spec) {
  scene.policy = scene.add(
    object("networking.k8s.io/v1", "NetworkPolicy", "locked", {
      spec: { podSelector: { matchLabels: labels }, ...spec },
    }),
  );
}

const fromNamespace = (name) => ({
  namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } },
});
const fromPicker = { podSelector: { matchLabels: { app: "llama-epp" } } };

const destinationRule = (tls) => (scene) => {
  scene.tls = tls;
  const spec = { host: "llama-epp.llm.svc.cluster.local", trafficPolicy: { tls } };
  scene.add(object("networking.istio.io/v1", "DestinationRule", "epp", { spec }));
};

const checks = WIRING_CHECKS.filter(({ code }) => code >= "EPP230" && code < "EPP260");

cases(checks, [
  [
    "EPP230",
    "the extension is off",
    {
      healthy: behindNginx(EXTENSION_ON),
      broken: ({ nginx }) => nginx.args.pop(),
      says: "helm -n nginx-gateway upgrade ngf oci://ghcr.io/nginx/charts/nginx-gateway-fabric --version 2.6.7 --reuse-values --set nginxGateway.gwAPIInferenceExtension.enable=true",
    },
  ],
  [
    "EPP231",
    "TLS to F5's picker",
    {
      given: f5,
      healthy: behindNginx(EXTENSION_ON, "--endpoint-picker-disable-tls"),
      broken: ({ nginx }) => nginx.args.pop(),
      says: "--set nginxGateway.gwAPIInferenceExtension.endpointPicker.disableTLS=true",
    },
  ],
  [
    "EPP231",
    "verifying a self-signed certificate",
    {
      healthy: behindNginx(EXTENSION_ON, "--endpoint-picker-tls-skip-verify=true"),
      broken: ({ nginx }) => nginx.args.push("--endpoint-picker-tls-skip-verify=false"),
      severity: "warning",
      says: "endpointPicker.skipVerify=true",
    },
  ],
  [
    "EPP232",
    "F5's picker has counted nothing",
    {
      given: f5,
      healthy(scene) {
        behind("kgateway.dev/kgateway")(scene);
        scene.pickerMetrics = 'f5_epp_prefix_index_lookups_total{result="hit"} 9\n';
      },
      broken: (scene) => set(scene, { pickerMetrics: "" }),
    },
  ],
  [
    "EPP233",
    "upstream's DestinationRule before F5's picker",
    {
      given: f5,
      healthy: (scene) =>
        [behind("istio.io/gateway-controller"), destinationRule({ mode: "DISABLE" })].map((step) =>
          step(scene),
        ),
      broken: ({ tls }) => set(tls, { mode: "SIMPLE", insecureSkipVerify: true }),
      says: '{"tls":null}',
    },
  ],
  [
    "EPP233",
    "verifying a self-signed certificate",
    {
      healthy: destinationRule({ mode: "SIMPLE", insecureSkipVerify: true }),
      broken: ({ tls }) => delete tls.insecureSkipVerify,
      says: '"insecureSkipVerify":true',
    },
  ],
  [
    "EPP290",
    "any pod reaches the picker",
    {
      healthy(scene) {
        scene.policy = scene.add(networkPolicyFor(scene.pool.metadata, scene.gateway.metadata));
      },
      broken: (scene) => scene.remove(scene.policy),
      says: /^# printf.*gateway-name/m,
    },
  ],
  [
    "EPP240",
    "only the metrics port is open",
    {
      healthy(scene) {
        scene.idle();
        policy(scene, { app: "llama-epp" }, { ingress: [{ ports: [{ port: "grpc" }, { port: 9090 }] }] });
      },
      broken: ({ policy }) => policy.spec.ingress[0].ports.shift(),
      says: ["port 9002", '"name":"llama-epp-gateway-ingress"'],
    },
  ],
  [
    "EPP240",
    "create's policy, once the route has another Gateway",
    {
      healthy(scene) {
        scene.idle();
        scene.add(networkPolicyFor({ namespace: "llm", name: "llama" }, { name: "edge" }));
      },
      broken(scene) {
        scene.add({ ...scene.gateway, metadata: { ...scene.gateway.metadata, name: "second" } });
        scene.route.spec.parentRefs.push({ name: "second" });
      },
      says: "port 9002",
    },
  ],
  [
    "EPP240",
    "the wrong namespace, after requests have got through",
    {
      healthy: (scene) =>
        policy(scene, { app: "llama-epp" }, { ingress: [{ from: [fromNamespace("llm")] }] }),
      broken: ({ policy }) => set(policy.spec.ingress[0], { from: [fromNamespace("istio-system")] }),
      severity: "warning",
    },
  ],
  [
    "EPP241",
    "the events port is closed",
    {
      given: { source: "files" },
      healthy: (scene) =>
        policy(
          scene,
          { app: "llama" },
          {
            ingress: [
              { ports: [{ port: 8000 }] },
              { from: [fromPicker], ports: [{ port: 20080, endPort: 20081 }] },
            ],
          },
        ),
      broken: ({ policy }) => policy.spec.ingress.pop(),
      severity: "warning",
      says: '"from":[{"podSelector":{"matchLabels":{"app":"llama-epp"}}}],"ports":[{"port":20080}]',
    },
  ],
  [
    "EPP241",
    "the picker may not leave for NATS",
    {
      given: { engine: "dynamo", ...f5 },
      healthy: (scene) =>
        policy(
          scene,
          { app: "llama-epp" },
          {
            policyTypes: ["Egress"],
            egress: [{ to: [{ podSelector: {} }], ports: [{ port: 9090 }] }, { ports: [{ port: 4222 }] }],
          },
        ),
      broken: ({ policy }) => policy.spec.egress.pop(),
      says: "egress is limited by locked, and no rule allows this on port 4222",
    },
  ],
  [
    "EPP242",
    "model servers admit only their own namespace",
    {
      healthy(scene) {
        scene.idle();
        policy(scene, { app: "llama" }, { ingress: [{ from: [{ podSelector: {} }] }] });
      },
      broken({ gateway, route }) {
        gateway.metadata.namespace = route.spec.parentRefs[0].namespace = "edge";
        gateway.spec.listeners[0].allowedRoutes = { namespaces: { from: "All" } };
      },
      says: '"kubernetes.io/metadata.name":"edge"',
    },
  ],
  [
    "EPP250",
    "busy engines, which a new picker need not have seen",
    {
      healthy({ report, pickerPod }) {
        report.requests.routed = 0;
        pickerPod.status.containerStatuses[0].state.running.startedAt = minutesAgo(1);
      },
      broken: ({ pickerPod }) =>
        set(pickerPod.status.containerStatuses[0].state.running, { startedAt: minutesAgo(20) }),
      says: "4 requests running, and the picker has counted none in 20 minutes",
    },
  ],
  [
    "EPP250",
    "F5's counter has not appeared",
    {
      given: f5,
      broken: (scene) => set(scene, { pickerMetrics: 'f5_epp_prefix_index_size{pool="llama"} 0\n' }),
    },
  ],
  [
    "EPP234",
    "failed handshakes count only while no request gets through",
    {
      healthy: (scene) =>
        set(scene, { pickerMetrics: 'epp_rejected_connections_total{reason="handshake"} 7\n' }),
      broken: ({ report }) => set(report.requests, { routed: 0 }),
      says: "7 failed handshakes",
    },
  ],
]);

import { cases } from "../../../../../test/harness/cases.ts";
import { minutesAgo, object } from "../../../../../test/harness/scene.ts";
import { all, flags } from "../../../../../test/harness/scene-steps.ts";
import { stripPrefix } from "../../../snapshot/routes.ts";
import { gkeTakesRoute, prefixStripped, routeWins } from "./paths.ts";
import { pickerServiceHasPort } from "./picker-ref.ts";

const set = Object.assign;
const prefix = (value) => ({ path: { type: "PathPrefix", value } });
const rule =
  (fields) =>
  ({ route }) =>
    set(route.spec.rules[0], fields);

/** An older route to a Service, on the same Gateway. */
const rival =
  (spec = {}, fields = {}) =>
  (scene) => {
    scene.rival = scene.add(
      object(scene.route.apiVersion, "HTTPRoute", "web", {
        metadata: { creationTimestamp: minutesAgo(900) },
        spec: {
          parentRefs: [{ name: "edge" }],
          rules: [{ backendRefs: [{ name: "web" }], ...fields }],
          ...spec,
        },
      }),
    );
  };

function asAiRoute(scene) {
  set(scene.route, { apiVersion: "aigateway.envoyproxy.io/v1beta1", kind: "AIGatewayRoute" });
}

cases(
  [prefixStripped, routeWins, gkeTakesRoute, pickerServiceHasPort],
  [
    [
      "EPP260",
      "a prefix that stays on",
      {
        healthy: rule({ matches: [prefix("/team/chat")], filters: [stripPrefix()] }),
        broken: rule({ filters: undefined }),
        says: '"replacePrefixMatch":"/"',
      },
    ],
    [
      "EPP260",
      "a prefix that ends in the API's own",
      {
        healthy: rule({ matches: [prefix("/v1/chat")] }),
        broken: rule({ matches: [prefix("/team/v1/chat")] }),
        says: '"replacePrefixMatch":"/v1/chat"',
      },
    ],
    [
      "EPP260",
      "an engine with another root path",
      {
        healthy: all(rule({ matches: [prefix("/team")] }), flags("--root-path=/team")),
        broken: flags("--root-path=/other"),
      },
    ],
    [
      "EPP261",
      "two catch-all routes",
      {
        healthy: rival({ hostnames: ["web.example.com"] }),
        broken: ({ rival }) => delete rival.spec.hostnames,
        says: ["HTTPRoute llm/web", "gets none", "/llama/v1"],
      },
    ],
    [
      "EPP261",
      "only the younger route loses",
      {
        healthy: all(rival({}, { matches: [prefix("/")] }), ({ route }) =>
          set(route.metadata, { creationTimestamp: minutesAgo(1000) }),
        ),
        broken: ({ route }) => set(route.metadata, { creationTimestamp: minutesAgo(1) }),
      },
    ],
    [
      "EPP261",
      "one of two host names, whose fix must not run by being pasted",
      {
        healthy: all(rival({ hostnames: ["c.example.com"] }), ({ route }) =>
          set(route.spec, { hostnames: ["a.example.com", "b.example.com"] }),
        ),
        broken: ({ rival }) => rival.spec.hostnames.push("b.example.com"),
        says: ["only some", "# kubectl"],
        severity: "warning",
      },
    ],
    [
      "EPP262",
      "timeouts on GKE",
      {
        healthy: all(rule({ timeouts: undefined }), ({ gatewayClass }) =>
          set(gatewayClass.spec, { controllerName: "networking.gke.io/gateway" }),
        ),
        broken: rule({ timeouts: { request: "0s" } }),
        says: '"op":"remove"',
      },
    ],
    [
      "EPP215",
      "the target port of another picker's Service",
      {
        given: { source: "files" },
        healthy(scene) {
          scene.remove(scene.epp);
          scene.add(
            object("v1", "Service", "llama-epp", { spec: { ports: [{ port: 9002, targetPort: 9002 }] } }),
          );
        },
        broken: ({ extras }) => set(extras[0].spec.ports[0], { port: 80 }),
        says: '"number":80',
      },
    ],
    [
      "EPP203",
      "an AIGatewayRoute in another namespace",
      {
        given: { source: "files" },
        healthy: asAiRoute,
        broken({ route, gateway, backend }) {
          route.metadata.namespace = gateway.metadata.namespace = "edge";
          backend.namespace = "llm";
        },
        says: '"kind":"AIGatewayRoute"',
        severity: "warning",
      },
    ],
  ],
);

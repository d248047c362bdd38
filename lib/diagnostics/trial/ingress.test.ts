import { expect, test } from "bun:test";
import { Scene } from "../../../test/harness/scene.ts";
import { ingressesOf } from "./ingress.ts";

function ingress({ hostnames, listener = {}, matches }) {
  const scene = new Scene();
  scene.route.spec.hostnames = hostnames;
  scene.route.spec.rules[0].matches = matches;
  Object.assign(scene.gateway.spec.listeners[0], listener);
  return ingressesOf(scene.gather())[0];
}

test.each([
  [undefined, undefined, undefined],
  [undefined, "*.example.com", "test.example.com"],
  [["*.example.com"], "llm.example.com", "llm.example.com"],
  [["myllm.example.com", "llm.example.com"], "llm.example.com", "llm.example.com"],
  [["llm.other.org", "a.example.com"], "*.example.com", "a.example.com"],
])("the route's names %j on a listener for %p give the host %p", (hostnames, hostname, host) => {
  expect(ingress({ hostnames, listener: { hostname } })).toMatchObject({ host, port: 80 });
});

test("there is no way in where the names differ, or the listener is not for HTTP", () => {
  expect(ingress({ hostnames: ["a.org"], listener: { hostname: "b.org" } })).toBeUndefined();
  expect(ingress({ listener: { protocol: "TCP" } })).toBeUndefined();
});

test("the first match that a chat can meet gives the prefix, the headers and the model", () => {
  const headers = [{ name: "X-Gateway-Model-Name", value: "alias" }];
  const matches = [
    { path: { value: "/team/v1/embeddings" } },
    { path: { type: "RegularExpression", value: "/.*" } },
    { path: { value: "/team/v1/chat" }, headers },
  ];
  expect(ingress({ matches })).toMatchObject({
    prefix: "/team",
    headers: { "x-gateway-model-name": "alias" },
    model: "alias",
  });
});

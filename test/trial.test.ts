// `kubectl epp test` through real Envoy, the API server and the compiled picker, with a fault at each hop.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { epp, startProxy } from "./harness/binary.ts";
import { startCluster } from "./harness/cluster.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { modelServers } from "./harness/fixtures.ts";
import { installGateway } from "./harness/fleet.ts";
import { BRIDGE } from "./harness/network.ts";
import { startNode } from "./harness/node.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

const codesOf = ({ findings }) => findings.map(({ code }) => code);

/** The Gateway's pod passes its connections to an Envoy outside it, which each test configures anew. */
function gatewayObjects() {
  const pod = modelServers("default", 1, "edge");
  const relay = `const net = require("net");
    net.createServer((client) => {
      const envoy = net.connect(80, "${BRIDGE.address}").on("error", () => client.destroy());
      client.on("error", () => {}).pipe(envoy).pipe(client);
    }).listen(8080);`;
  Object.assign(pod.spec.template.spec.containers[0], {
    command: ["bun", "-e", relay],
    readinessProbe: { tcpSocket: { port: 8080 } },
  });
  const metadata = {
    name: "edge",
    namespace: "default",
    labels: { "gateway.networking.k8s.io/gateway-name": "edge" },
  };
  return [
    pod,
    {
      apiVersion: "v1",
      kind: "Service",
      metadata,
      spec: { selector: { app: "edge" }, ports: [{ port: 80, targetPort: 8080 }] },
    },
  ];
}

suite("test, through a Gateway", [...CONTROL_PLANE, "envoy", PODS], () => {
  const stack = new AsyncDisposableStack();
  let cluster;
  let namespace;
  let picker;
  let servers;
  const kubectl = (...args) => cluster.kubectl([...args, "-n", namespace]);
  const podsOf = async (app) => (await cluster.get("pods", "-l", `app=${app}`, "-n", namespace)).items;
  const patch = (object, change, ...more) =>
    cluster.kubectl(["patch", object, "--type=merge", "-p", JSON.stringify(change), ...more]);

  /** Envoy has the route that `create` wrote: a host name, and a prefix that it takes off. */
  async function through(change = () => {}, args = [], pickerAddress = picker) {
    const envoy = await startEnvoy(pickerAddress, {
      adjust({ static_resources: { listeners, clusters } }) {
        listeners[0].address.socket_address = { address: BRIDGE.address, port_value: 80 };
        const http = listeners[0].filter_chains[0].filters[0].typed_config;
        const [host] = http.route_config.virtual_hosts;
        host.domains = ["llm.example.com"];
        host.routes[0].match.prefix = "/chat/";
        host.routes[0].route.prefix_rewrite = "/";
        // As at the edge of a real cluster, Envoy replaces the client's request id.
        http.use_remote_address = true;
        change({ http, host, clusters });
      },
    });
    const run = await cluster.epp(["test", "-n", namespace, "-o", "json", ...args]).finally(envoy.stop);
    return { ...JSON.parse(run.stdout), exit: run.code };
  }

  function roundRobin({ clusters }) {
    const lb_endpoints = servers.map(({ status }) => ({
      endpoint: { address: { socket_address: { address: status.podIP, port_value: 8000 } } },
    }));
    clusters[0] = { name: "pods", load_assignment: { cluster_name: "pods", endpoints: [{ lb_endpoints }] } };
  }

  beforeAll(async () => {
    cluster = await startCluster();
    stack.defer(cluster.stop);
    stack.defer((await startNode(cluster)).stop);
    await Promise.all([
      cluster.installInferenceCrds(),
      installGateway(cluster),
      cluster.epp(["install", "--crds-only"]),
    ]);
    await cluster.startControllers();
    namespace = await cluster.newNamespace();
    stack.defer((await cluster.startWatch(["-n", namespace])).stop);
    await cluster.apply(modelServers(namespace, 2), ...gatewayObjects());
    const route = ["--gateway=default/edge", "--hostname=llm.example.com", "--path-prefix=/chat"];
    const { stderr } = await cluster.epp(["create", "-n", namespace, "--from=llama", ...route, "--wait"]);
    expect(stderr).toContain(`kubectl epp test llama-epp -n ${namespace}`);
    await kubectl("rollout", "status", "deployment/llama");
    await cluster.kubectl(["rollout", "status", "deployment/edge"]);
    picker = `${(await podsOf("llama-epp"))[0].status.podIP}:9002`;
    servers = await podsOf("llama");
  });
  afterAll(() => stack.disposeAsync());

  test("a Gateway with no address is reached by port-forward, and every hop passes", async () => {
    const report = await through();
    expect(report).toMatchObject({
      exit: 0,
      findings: [],
      notChecked: [],
      url: "http://llm.example.com:80/chat",
      model: "simulated",
    });
    expect(report.via).toStartWith("pod default/edge-");
    expect(report.passed).toHaveLength(8);
    const [first, ...repeats] = report.requests;
    expect(servers.map(({ metadata }) => metadata.name)).toContain(first.answeredBy);
    expect(first).toMatchObject({ chosen: first.answeredBy, cachedTokens: 0, ttftMs: expect.any(Number) });
    expect(repeats.map(({ answeredBy, cachedTokens }) => [answeredBy, cachedTokens > 100])).toEqual(
      Array(2).fill([first.chosen, true]),
    );
  });

  test("a gateway that is down", async () => {
    await patch("gateway/edge", { status: { addresses: [{ value: BRIDGE.address }] } });
    const { code, stdout } = await cluster.epp(["test", "-n", namespace]);
    expect([code, stdout]).toEqual([1, expect.stringContaining("✗ EPP270")]);
  });

  test("a gateway that lacks the route", async () => {
    const report = await through(({ host }) => Object.assign(host, { domains: ["other.example.com"] }));
    expect([report.exit, codesOf(report), report.via]).toEqual([1, ["EPP271"], undefined]);
  });

  test("a picker that cannot be reached, under FailClose and under FailOpen", async () => {
    const nowhere = picker.replace("9002", "9");
    const closed = await through(undefined, [], nowhere);
    const open = await through(
      (config) => {
        roundRobin(config);
        Object.assign(config.http.http_filters[0].typed_config, {
          failure_mode_allow: true,
          processing_mode: {},
        });
      },
      [],
      nowhere,
    );
    expect([closed, open].map((report) => [report.exit, codesOf(report), report.requests[0].status])).toEqual(
      [
        [1, ["EPP272"], 500],
        [1, ["EPP272"], 200],
      ],
    );
  });

  test("a gateway that ignores the picker's choice", async () => {
    expect(codesOf(await through(roundRobin))).toEqual(["EPP276"]);
  });

  test("a prefix that reaches the engine", async () => {
    const report = await through(
      ({ host }) => Object.assign(host.routes[0].route, { prefix_rewrite: "/nothing" }),
      ["--model=simulated"],
    );
    expect([codesOf(report), report.requests[0].status]).toEqual([["EPP275"], 404]);
  });

  test("a pod that the gateway cannot reach", async () => {
    const report = await through(
      ({ clusters }) => Object.assign(clusters[0].original_dst_lb_config, { upstream_port_override: 9 }),
      ["--model=simulated"],
    );
    expect([codesOf(report), report.requests[0].status]).toEqual([["EPP274"], 503]);
  });

  test("a pool with no pod, where doctor's fix is given", async () => {
    await kubectl("scale", "deployment/llama", "--replicas=0");
    await eventually(async () => expect(await podsOf("llama")).toEqual([]));
    const report = await through();
    expect(codesOf(report)).toEqual(["EPP273"]);
    expect(report.findings[0].fix).toContain("scale deployment.apps/llama --replicas=1");
  });
});

suite("test --url", [], () => {
  test("needs no cluster to prove a proxy", async () => {
    await using stack = new AsyncDisposableStack();
    const pods = [0, 1].map((index) => startPod({ name: `pod-${index}` }));
    for (const pod of pods) stack.defer(pod.stop);
    const proxy = stack.use(
      await startProxy(["--text-only", "--endpoints", pods.map(({ address }) => address).join()]),
    );
    const { code, stdout } = await epp(["test", "--url", `${proxy.url}/v1/`]);
    expect([code, stdout.match(/^✓/gm).length]).toEqual([0, 8]);

    const wrong = await epp([
      "test",
      "--url",
      proxy.url,
      "--model=other",
      "-H",
      "Authorization: Bearer s3cret",
    ]);
    expect(wrong.code).toBe(1);
    expect(wrong.stdout).toMatch(/EPP273.*no model "other"/s);
    expect(wrong.stdout).not.toContain("s3cret");
    expect((await epp(["test", "--url", proxy.url, "-H", "Bearer s3cret"])).code).toBe(2);
  });
});

// From an earlier release to this build and back, under load. EPP_TEST_RELEASE names that release's binary.
import { expect, test } from "bun:test";
import { EPP } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { startCluster } from "./harness/cluster.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { conditionsOf, f5epp, inferencePool, modelServers } from "./harness/fixtures.ts";
import { startNode } from "./harness/node.ts";
import { eventually, succeed, TIMEOUT_MS } from "./harness/process.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";

const { EPP_TEST_RELEASE: RELEASE } = process.env;
const BINARIES = { old: RELEASE, new: EPP[0] };

/** By pool. */
const SPECS = {
  llama: { replicas: 2 },
  supplied: { eppConfig: { configMapRef: { name: "mine" } } },
  privileged: { podTemplate: { spec: { hostPID: true } } },
};

async function upgradeAndRollBack() {
  await using stack = new AsyncDisposableStack();
  const cluster = await startCluster();
  stack.defer(cluster.stop);
  await cluster.installInferenceCrds();
  await cluster.startControllers();
  const images = Object.fromEntries(
    Object.entries(BINARIES).map(([tag, binary]) => [
      `epp:${tag}`,
      { files: { "/usr/local/bin/kubectl-epp": binary }, entrypoint: ["kubectl-epp"] },
    ]),
  );
  stack.defer((await startNode(cluster, { images })).stop);
  const get = (...args) => cluster.get(...args, "-n", "llm");
  const pods = async (pool) =>
    (await cluster.api("GET", `/api/v1/namespaces/llm/pods?labelSelector=app=${pool}-epp`)).items;

  async function install(tag, ...pools) {
    await succeed([BINARIES[tag], "install", `--image=epp:${tag}`], { env: cluster.env });
    for (const pool of pools) {
      await eventually(async () => {
        const states = (await pods(pool)).map(({ spec, status }) => [
          spec.containers[0].image,
          status.containerStatuses?.[0].ready,
        ]);
        expect(states).toEqual(Array(SPECS[pool].replicas ?? 1).fill([`epp:${tag}`, true]));
      });
    }
  }

  await cluster.kubectl(["create", "namespace", "llm"]);
  await install("old");
  await cluster.apply(
    modelServers("llm", 2),
    ...Object.entries(SPECS).flatMap(([name, spec]) => {
      const pool = inferencePool("llm", name);
      pool.spec.selector.matchLabels.app = "llama";
      return [pool, f5epp("llm", name, { poolRef: { name }, ...spec })];
    }),
  );
  const { data } = await eventually(() => get("configmap/llama-epp-config"));
  await cluster.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "llm", name: "mine" },
    data,
  });
  await install("old", ...Object.keys(SPECS));

  const [answered, failures] = [{}, []];
  let isLoading = true;
  const clients = [];
  for (const pool of Object.keys(SPECS)) {
    const envoy = await startEnvoy(`${(await get(`service/${pool}-epp`)).spec.clusterIP}:9002`);
    stack.defer(envoy.stop);
    async function send() {
      const response = await post(envoy.url, {
        messages: [user(text(pool, 50))],
        stream: true,
        max_tokens: 20,
      });
      const body = await response.text();
      if (!body.includes("[DONE]")) throw new Error(`${pool}: ${response.status} ${body}`);
      answered[pool] = (answered[pool] ?? 0) + 1;
    }
    await eventually(send);
    clients.push(
      (async () => {
        for (; isLoading; await Bun.sleep(50)) await send().catch(({ message }) => failures.push(message));
      })(),
    );
  }
  stack.defer(() => {
    isLoading = false;
    return Promise.all(clients);
  });
  const [privileged] = await pods("privileged");

  await install("new", "llama", "supplied");
  expect(failures).toEqual([]);
  expect(conditionsOf(await get("f5epp/privileged"))[0]).toBe("Accepted=False/InvalidSpec");
  expect((await pods("privileged")).map(({ metadata }) => metadata.uid)).toEqual([privileged.metadata.uid]);
  await eventually(async () =>
    expect((await get("lease/llama-epp")).metadata.ownerReferences).toMatchObject([{ kind: "F5EPP" }]),
  );

  await install("old", ...Object.keys(SPECS));
  expect(failures).toEqual([]);
  expect(Math.min(...Object.values(answered))).toBeGreaterThan(20);
}

suite("an upgrade", [...CONTROL_PLANE, "envoy", PODS], () => {
  test.skipIf(!RELEASE)("and its rollback fail no request", upgradeAndRollBack, 4 * TIMEOUT_MS);
});

// Whatever happens to it, the controller ends with each F5EPP's six children, and nothing else.
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "bun:test";
import { F5EPP_KIND, INFERENCE_POOL } from "../lib/cluster/api/kinds.ts";
import { MANAGER } from "../lib/cluster/api/names.ts";
import { CONFIG_MAP, DEPLOYMENT, EVENT, LEASE, ROLE, SERVICE } from "../lib/cluster/kube/objects.ts";
import { CONTROLLER_LEASE } from "../lib/controller/install/rbac.ts";
import { CHILD_KINDS, childName } from "../lib/controller/render/children.ts";
import { EPP, readMetric } from "./harness/binary.ts";
import { startCluster } from "./harness/cluster.ts";
import { installController, objectsIn, startTap } from "./harness/controller.ts";
import { conditionsOf, f5epp, inferencePool } from "./harness/fixtures.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

suite("watch converges", CONTROL_PLANE, () => {
  let cluster;
  let account;
  let namespace;
  let objects;
  let stack;

  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.installInferenceCrds();
    account = await installController(cluster);
    await cluster.startControllers(["garbagecollector", "serviceaccount"]);
  });
  beforeEach(async () => {
    namespace = await cluster.newNamespace();
    objects = objectsIn(cluster, namespace);
    stack = new AsyncDisposableStack();
  });
  afterEach(() => stack.disposeAsync());
  afterAll(() => cluster.stop());

  async function startWatch(args = [], env = account.env) {
    const probes = ["--bind", "127.0.0.1", "--http-port", "0"];
    const watch = await cluster.startWatch(["--namespaces", namespace, ...probes, ...args], EPP, { env });
    stack.defer(watch.stop);
    const address = `127.0.0.1:${watch.log().match(/"httpPort":(\d+)/)[1]}`;
    return {
      ...watch,
      metric: (name, labels = {}) => readMetric(address, `epp_controller_${name}`, labels),
      probe: async (path) => (await fetch(`http://${address}${path}`, { proxy: false })).status,
    };
  }

  const addEpp = (name, pool = name, spec = {}) =>
    objects.create(F5EPP_KIND, f5epp(namespace, name, { poolRef: { name: pool }, ...spec }));
  async function addPickers(...names) {
    for (const name of names) {
      await objects.create(INFERENCE_POOL, inferencePool(namespace, name));
      await addEpp(name);
    }
  }

  // The API server writes Events too: ClusterIPNotAllocated, when its repair loop sees a Service too soon.
  const ourEvents = async () =>
    (await objects.list(EVENT)).filter(({ reportingComponent }) => reportingComponent === MANAGER);

  function converged() {
    return eventually(async () => {
      const epps = await objects.list(F5EPP_KIND);
      const expected = epps.flatMap(({ metadata, spec }) =>
        CHILD_KINDS.map((kind) => `${kind.kind}/${childName(kind, spec.poolRef.name)} <- ${metadata.uid}`),
      );
      expect(await objects.children()).toEqual(expected.sort());
      for (const epp of epps) {
        expect(conditionsOf(epp)).toContain("Programmed=True/Programmed");
        expect(epp.status.observedGeneration).toBe(epp.metadata.generation);
      }
    });
  }

  test("after each child is edited, stripped of its labels or deleted", async () => {
    await addPickers("a");
    await startWatch();
    await converged();
    const [role, config] = [await objects.get(ROLE, "a-epp"), await objects.get(CONFIG_MAP, "a-epp-config")];
    await objects.patch(ROLE, "a-epp", {
      rules: [...role.rules, { apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    });
    await objects.patch(CONFIG_MAP, "a-epp-config", {
      metadata: { labels: null },
      data: { "pool.yaml": "" },
    });
    await objects.patch(SERVICE, "a-epp", { metadata: { ownerReferences: null } });
    await objects.patch(DEPLOYMENT, "a-epp", { spec: { replicas: 0 } });
    await eventually(async () => {
      expect((await objects.get(ROLE, "a-epp")).rules).toEqual(role.rules);
      expect(await objects.get(CONFIG_MAP, "a-epp-config")).toMatchObject({
        data: config.data,
        metadata: { labels: config.metadata.labels },
      });
      expect((await objects.get(DEPLOYMENT, "a-epp")).spec.replicas).toBe(1);
    });
    await converged();
    await Promise.all(CHILD_KINDS.map((kind) => objects.remove(kind, childName(kind, "a"))));
    await converged();
  });

  test("after an F5EPP is deleted and made again, for the same pool or another", async () => {
    await addPickers("a");
    await objects.create(INFERENCE_POOL, inferencePool(namespace, "b"));
    await startWatch();
    for (const pool of ["a", "a", "a", "b"]) {
      await converged();
      await objects.remove(F5EPP_KIND, "a");
      await addEpp("a", pool);
    }
    await converged();
    await objects.remove(F5EPP_KIND, "a");
    await eventually(async () => expect(await objects.children()).toEqual([]));
  });

  test("after kill -9 in mid-pass", async () => {
    await addPickers("a");
    const tap = stack.use(startTap(cluster, account));
    const stuck = Promise.withResolvers();
    tap.before = (method, { pathname }) => {
      if (method === "PATCH" && pathname.includes("/services/")) return new Promise(stuck.resolve);
    };
    const victim = await startWatch([], tap.env);
    await stuck.promise;
    await victim.stop("SIGKILL");
    expect(await objects.children()).toHaveLength(4);
    expect((await objects.get(F5EPP_KIND, "a")).status).toBeUndefined();
    await startWatch();
    await converged();
  });

  test("after its watches expire, having missed changes", async () => {
    await addPickers("a", "b");
    const tap = stack.use(startTap(cluster, account));
    const watch = await startWatch([], tap.env);
    await converged();
    tap.muted = true;
    await objects.remove(SERVICE, "a-epp");
    await objects.patch(F5EPP_KIND, "a", { spec: { blockSize: 64 } });
    await objects.remove(F5EPP_KIND, "b");
    await addPickers("c");

    // The real server answers 410 to each kind's next watch, since it has no history that old.
    const expired = new Set();
    tap.before = (_, url) => {
      if (!url.searchParams.has("watch") || expired.has(url.pathname)) return;
      expired.add(url.pathname);
      url.searchParams.set("resourceVersion", "1");
    };
    tap.endWatches();
    tap.muted = false;
    await converged();
    expect(watch.log()).not.toContain("cannot watch");
  });

  test("with two controllers at once and no election", async () => {
    await Promise.all([startWatch(), startWatch()]);
    await addPickers("a", "b", "c", "d");
    await objects.patch(F5EPP_KIND, "a", { spec: { replicas: 2 } });
    await converged();
    expect((await objects.get(DEPLOYMENT, "a-epp")).spec.replicas).toBe(2);
  });

  test("with two elected controllers, of which one writes and hands over when it stops", async () => {
    const leader = await startWatch(["--leader-elect"]);
    await leader.until(() => expect(leader.log()).toContain('"leading"'));
    const standby = await startWatch(["--leader-elect"]);
    await addPickers("a");
    await converged();
    expect([await leader.metric("leader"), await standby.metric("leader")]).toEqual([1, 0]);
    expect([await standby.metric("reconciles_total"), await standby.probe("/readyz")]).toEqual([
      undefined,
      200,
    ]);

    const lease = () => objectsIn(cluster, account.home).get(LEASE, CONTROLLER_LEASE);
    const { holderIdentity } = (await lease()).spec;
    expect(await leader.stop("SIGTERM")).toBe(0);
    expect((await lease()).spec.holderIdentity).not.toBe(holderIdentity);
    await addPickers("b");
    await converged();
    expect(await standby.stop("SIGTERM")).toBe(0);
  });

  test("and then writes nothing, even after a restart", async () => {
    await addPickers("a", "b");
    const first = await startWatch();
    await eventually(async () => expect(await ourEvents()).toHaveLength(2));
    expect(await first.metric("writes_total")).toBe(14);
    await first.stop("SIGTERM");
    const before = cluster.writes().length;
    const second = await startWatch();
    await eventually(async () => expect(await second.metric("reconciles_total")).toBe(2));
    expect(cluster.writes()).toHaveLength(before);
  });

  test("for the others, while objects are invalid, refused or hang", async () => {
    const tap = stack.use(startTap(cluster, account));
    tap.before = (_, { pathname }) => pathname.includes("/hangs-epp") && new Promise(() => {});
    await addPickers("hangs");
    await addEpp("invalid", "invalid", { eppConfig: { config: { plugins: [{ type: "nonsense" }] } } });
    await objects.create(INFERENCE_POOL, inferencePool(namespace, "refused"));
    await addEpp("refused", "refused", { podTemplate: { spec: { nodeSelecter: {} } } });
    const watch = await startWatch([], tap.env);
    await addPickers("sound");
    for (const reason of ["NotReconciled", "InvalidSpec", "ApplyFailed", "NoReadyPods"])
      await eventually(async () => expect(await watch.metric("f5epps", { reason })).toBe(1));
  });

  test("and tells of it in Events and in its log", async () => {
    const watch = await startWatch();
    const told = (...expected) =>
      eventually(async () =>
        expect((await ourEvents()).map(({ type, reason }) => `${type} ${reason}`)).toEqual(expected),
      );
    await addEpp("a");
    await told("Warning PoolNotFound");
    await objects.create(INFERENCE_POOL, inferencePool(namespace, "a"));
    await told("Warning PoolNotFound", "Normal Created");
    await objects.patch(DEPLOYMENT, "a-epp", { status: { replicas: 1, readyReplicas: 1 } }, "status");
    await told("Warning PoolNotFound", "Normal Created", "Normal Available");
    await objects.patch(DEPLOYMENT, "a-epp", { status: { readyReplicas: 0 } }, "status");
    await told("Warning PoolNotFound", "Normal Created", "Normal Available", "Warning NoReadyPods");
    expect(await cluster.kubectl(["describe", "f5epp/a", "-n", namespace])).toMatch(
      /Created .* kubectl-epp +Created ServiceAccount a-epp/,
    );
    expect(
      watch
        .log()
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toContainEqual(
      expect.objectContaining({
        level: "warn",
        kind: "F5EPP",
        object: `${namespace}/a`,
        msg: "PoolNotFound",
      }),
    );
  });

  test("after the API server restarts, and is alive but not ready meanwhile", async () => {
    await addPickers("a");
    const watch = await startWatch();
    await converged();
    await cluster.restartApiServer(async () => {
      await eventually(async () =>
        expect([await watch.probe("/healthz"), await watch.probe("/readyz")]).toEqual([200, 503]),
      );
      expect(await watch.metric("stale_caches")).toBeGreaterThan(0);
    });
    await eventually(() => objects.patch(F5EPP_KIND, "a", { spec: { replicas: 2 } }));
    await objects.remove(ROLE, "a-epp");
    await addPickers("b");
    await converged();
    await eventually(async () => expect(await watch.probe("/readyz")).toBe(200));
  });
});

import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "bun:test";
import { ROLE, ROLE_BINDING } from "../lib/cluster/kube/objects.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET } from "../lib/controller/network-functions/kinds.ts";
import { setSpec } from "../lib/controller/network-functions/schema.ts";
import { validate } from "../lib/core/schema/validate.ts";
import { EPP, epp } from "./harness/binary.ts";
import { startCluster } from "./harness/cluster.ts";
import { installController, objectsIn, startTap } from "./harness/controller.ts";
import { functionSet } from "./harness/fixtures.ts";
import { eventually, start } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

const OPT_IN = ["--controllers", "networkfunctionreplicaset"];
const NAME = "example-nf-replicaset";
const QUOTA = { apiVersion: "v1", kind: "ResourceQuota", plural: "resourcequotas" };

suite("NetworkFunctionReplicaSet", CONTROL_PLANE, () => {
  let cluster;
  let account;
  let namespace;
  let objects;
  let stack;

  beforeAll(async () => {
    cluster = await startCluster();
    account = await installController(cluster, OPT_IN);
  });
  beforeEach(async () => {
    namespace = await cluster.newNamespace();
    objects = objectsIn(cluster, namespace);
    stack = new AsyncDisposableStack();
  });
  afterEach(() => stack.disposeAsync());
  afterAll(() => cluster.stop());

  async function startWatch(as = account) {
    const watch = await cluster.startWatch(["-n", namespace, ...OPT_IN], EPP, as);
    stack.defer(watch.stop);
    return watch;
  }
  const addSet = (spec = {}) => objects.create(NETWORK_FUNCTION_SET, functionSet(namespace, spec));
  const scale = (replicas) => objects.patch(NETWORK_FUNCTION_SET, NAME, { spec: { replicas } });
  const names = async () => (await objects.list(NETWORK_FUNCTION)).map(({ metadata }) => metadata.name);
  const statusNow = async () => (await objects.get(NETWORK_FUNCTION_SET, NAME)).status;
  const statusIs = (status) => eventually(async () => expect(await statusNow()).toMatchObject(status));
  const report = (name, status) => objects.patch(NETWORK_FUNCTION, name, { status }, "status");
  const show = (...args) =>
    cluster.epp(["status", `networkfunctionreplicaset/${NAME}`, "-n", namespace, ...args]);
  const has = (count) =>
    eventually(async () => {
      const found = await names();
      expect(found).toHaveLength(count);
      return found;
    });

  /** Plays Loom's scheduler and a target's driver. */
  async function run(name, since = new Date(0)) {
    await objects.patch(NETWORK_FUNCTION, name, { spec: { targetName: "switch" } });
    await report(name, {
      phase: "Running",
      conditions: [{ type: "Ready", status: "True", lastTransitionTime: since }],
    });
  }

  test("the specification's example makes 3 functions, but only for those who opt in", async () => {
    const set = await addSet();
    expect((await epp(["reconcile", "-n", namespace], account)).code).toBe(0);
    const preview = await epp(["reconcile", "-n", namespace, ...OPT_IN, "--dry-run"], account);
    expect([preview.stdout.match(/^\+\+\+ planned\/networkfunction\./gm).length, await names()]).toEqual([
      3,
      [],
    ]);

    expect((await epp(["reconcile", "-n", namespace, ...OPT_IN], account)).code).toBe(0);
    const owner = { kind: set.kind, uid: set.metadata.uid, controller: true };
    const made = {
      metadata: { generateName: `${NAME}-`, labels: { app: "example-nf" }, ownerReferences: [owner] },
      spec: functionSet(namespace).spec.template.spec,
    };
    expect(await objects.list(NETWORK_FUNCTION)).toMatchObject([made, made, made]);
    expect(
      (await epp(["reconcile", `networkfunctionreplicaset/${NAME}`, "-n", namespace], account)).stdout,
    ).toEndWith(" unchanged\n");
  });

  test.each([
    [
      {
        matchLabels: { app: "example-nf" },
        matchExpressions: [{ key: "tier", operator: "NotIn", values: ["a"] }],
      },
      true,
    ],
    [{ matchExpressions: [{ key: "app", operator: "In", values: ["a", "example-nf"] }] }, true],
    [
      {
        matchExpressions: [
          { key: "app", operator: "Exists" },
          { key: "tier", operator: "DoesNotExist" },
        ],
      },
      true,
    ],
    [{ matchLabels: { app: "other" } }, false],
    [{ matchLabels: { tier: "edge" } }, false],
    [{ matchExpressions: [{ key: "app", operator: "NotIn", values: ["example-nf"] }] }, false],
    [{ matchExpressions: [{ key: "app", operator: "DoesNotExist" }] }, false],
    [{ matchExpressions: [{ key: "app", operator: "In" }] }, false],
    [{}, false],
  ])("the selector %j gets the same verdict offline and on the server", async (selector, accepted) => {
    const stored = await addSet({ selector }).then(
      () => true,
      ({ status }) => status !== 422,
    );
    expect([stored, validate(setSpec, functionSet(namespace, { selector }).spec).ok]).toEqual([
      accepted,
      accepted,
    ]);
  });

  test("status counts ready functions, and minReadySeconds passes without any other change", async () => {
    await addSet({ minReadySeconds: 3600 });
    await startWatch();
    const [old, young] = await has(3);
    await statusIs({
      replicas: 0,
      fullyLabeledReplicas: 0,
      readyReplicas: 0,
      availableReplicas: 0,
      observedGeneration: 1,
    });
    await run(old);
    await run(young, new Date());
    await statusIs({ replicas: 2, fullyLabeledReplicas: 2, readyReplicas: 2, availableReplicas: 1 });

    const dueAt = Math.ceil(Date.now() / 1000) * 1000 + 1000;
    await run(young, new Date(dueAt - 3_600_000));
    await statusIs({ availableReplicas: 2 });
    expect(Date.now()).toBeGreaterThanOrEqual(dueAt);
    await objects.patch(NETWORK_FUNCTION_SET, NAME, {
      spec: { template: { metadata: { labels: { tier: "edge" } } } },
    });
    await statusIs({ readyReplicas: 2, fullyLabeledReplicas: 0, observedGeneration: 2 });
  });

  test("failed and deleted functions are replaced, a stranger is ignored, and the useful one stays", async () => {
    const { metadata, spec } = (await addSet()).spec.template;
    await startWatch();
    const [failed, deleted, useful] = await has(3);
    await objects.create(NETWORK_FUNCTION, {
      ...NETWORK_FUNCTION,
      metadata: { ...metadata, name: "stranger" },
      spec,
    });
    await run(useful);
    await report(failed, { phase: "Failed", reason: "Evicted" });
    await objects.remove(NETWORK_FUNCTION, deleted);
    expect(await has(5)).not.toContain(deleted);
    await scale(1);
    expect(await has(3)).toEqual([failed, useful, "stranger"]);
  });

  test("3 -> 200 -> 1 never overshoots, on a cache that hears nothing and across kill -9", async () => {
    const tap = stack.use(startTap(cluster, account));
    const sent = { POST: 0, DELETE: 0 };
    let watch;
    let killed = Promise.withResolvers();
    tap.before = (method, { pathname }) => {
      if (!pathname.includes("/networkfunctions") || !(method in sent)) return;
      if (++sent[method] === 80) killed.resolve(watch.stop("SIGKILL"));
    };
    await addSet();
    watch = await startWatch(tap);
    await has(3);
    for (const replicas of [200, 1]) {
      await scale(replicas);
      await killed.promise;
      killed = Promise.withResolvers();
      tap.muted = true;
      watch = await startWatch(tap);
      await has(replicas);
      await statusIs({
        observedGeneration: (await objects.get(NETWORK_FUNCTION_SET, NAME)).metadata.generation,
      });
      tap.endWatches();
      tap.muted = false;
    }
    // One too many either way would have been corrected by another write.
    expect(sent).toEqual({ POST: 200, DELETE: 199 });
  });

  test("a refused creation sets ReplicaFailure, which clears when the cause goes", async () => {
    const count = "count/networkfunctions.core.loom.io";
    await objects.create(QUOTA, { metadata: { name: "few" }, spec: { hard: { [count]: "2" } } });
    await objects.patch(
      QUOTA,
      "few",
      { status: { hard: { [count]: "2" }, used: { [count]: "0" } } },
      "status",
    );
    await addSet({ replicas: 50 });
    await startWatch();
    await statusIs({
      conditions: [
        {
          type: "ReplicaFailure",
          status: "True",
          reason: "FailedCreate",
          message: expect.stringContaining(`"${NAME}-*" is forbidden: exceeded quota`),
        },
      ],
    });
    expect(await show()).toMatchObject({
      stdout: expect.stringMatching(/ 50 +2 +0 +0 +FailedCreate/),
      stderr: expect.stringContaining("exceeded quota"),
    });

    await objects.remove(QUOTA, "few");
    await has(50);
    await eventually(async () => expect((await statusNow()).conditions).toBeUndefined());
  });

  test("failed functions do not pile up without end", async () => {
    const reconcile = () => epp(["reconcile", `networkfunctionreplicaset/${NAME}`, "-n", namespace], account);
    await addSet({ replicas: 22 });
    await reconcile();
    await Promise.all((await names()).map((name) => report(name, { phase: "Failed" })));
    await scale(1);
    await reconcile();
    const phases = (await objects.list(NETWORK_FUNCTION)).map(({ status }) => status?.phase);
    expect(phases.sort()).toEqual([...Array(20).fill("Failed"), undefined]);
  });

  test("a refused deletion sets ReplicaFailure too", async () => {
    await addSet();
    const reconcile = (as, ...args) =>
      epp(["reconcile", `networkfunctionreplicaset/${NAME}`, "-n", namespace, ...args], as);
    await reconcile(account);
    await scale(1);
    const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "update"] }];
    const metadata = { name: "keeper" };
    await objects.create(ROLE, { metadata, rules });
    await objects.create(ROLE_BINDING, {
      metadata,
      roleRef: { kind: "Role", ...metadata },
      subjects: [{ kind: "User", ...metadata }],
    });
    await eventually(async () =>
      expect((await reconcile(cluster, "--as", "keeper")).stderr).toContain("FailedDelete"),
    );
    expect((await statusNow()).conditions).toMatchObject([
      { type: "ReplicaFailure", reason: "FailedDelete" },
    ]);
    await reconcile(account);
    expect([(await names()).length, (await statusNow()).conditions]).toEqual([1, undefined]);
  });

  test("status says why replicas are missing or unready, and follows them with -w", async () => {
    await addSet();
    expect((await show()).stderr).toContain("it has 0 of 3 functions, and no controller has caught up");
    const following = start(
      [...EPP, "status", "networkfunctionreplicasets", "-w", "-n", namespace],
      cluster.env,
    );
    stack.defer(following.stop);
    await startWatch();
    const functions = await has(3);
    await report(functions[0], {
      conditions: [
        { type: "Scheduled", status: "False", reason: "Unschedulable", message: "no v1model target" },
      ],
    });
    await objects.patch(NETWORK_FUNCTION, functions[1], { spec: { targetName: "switch" } });
    const { stderr } = await show();
    for (const why of [
      "1 function is unschedulable",
      "no v1model target",
      "waiting for a P4Target",
      "waiting for the target's driver",
    ])
      expect(stderr).toContain(why);
    for (const name of functions) await run(name);
    await following.until(() => expect(following.log()).toMatch(/ 3 +3 +3 +3 +Available/));
    expect(JSON.parse((await show("-o", "json")).stdout).status.availableReplicas).toBe(3);
  });

  test("under a CRD that checks nothing, a wrong selector is refused in the status; and F5EPPs need no CRD", async () => {
    const crd = "crd/networkfunctionreplicasets.scheduling.loom.io";
    const path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations";
    await cluster.kubectl(["patch", crd, "--type=json", "-p", JSON.stringify([{ op: "remove", path }])]);
    await cluster.kubectl(["delete", "crd/f5-epps.inference.k8s.f5.com"]);
    await eventually(() => addSet({ selector: { matchLabels: { app: "other" } } }));
    expect((await startWatch()).log()).toContain("F5EPPs are not reconciled");
    await statusIs({ conditions: [{ type: "ReplicaFailure", reason: "InvalidSelector" }] });
    expect(await names()).toEqual([]);
  });
});

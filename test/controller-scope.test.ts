import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "bun:test";
import { CNE_INSTANCE, F5EPP_KIND, INFERENCE_POOL } from "../lib/cluster/api/kinds.ts";
import { INFERENCE_MODEL_REWRITE, INFERENCE_OBJECTIVE } from "../lib/cluster/api/objectives.ts";
import { CRD } from "../lib/cluster/kube/objects.ts";
import { EPP, epp } from "./harness/binary.ts";
import { startCluster } from "./harness/cluster.ts";
import { installController, objectsIn } from "./harness/controller.ts";
import {
  cneInstance,
  conditionsOf,
  f5epp,
  inferencePool,
  modelRewrite,
  objective,
} from "./harness/fixtures.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

// These tests run in order, on a cluster that gains its optional CRDs as they go.
suite("what the controller looks after", CONTROL_PLANE, () => {
  let cluster;
  let account;
  let stack;
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.installInferenceCrds([INFERENCE_POOL]);
    account = await installController(cluster);
  });
  beforeEach(() => {
    stack = new AsyncDisposableStack();
  });
  afterEach(() => stack.disposeAsync());
  afterAll(() => cluster.stop());

  const reconcile = (...args) => epp(["reconcile", ...args], account);
  async function startWatch(args, as = account) {
    const watch = await cluster.startWatch(args, EPP, as);
    stack.defer(watch.stop);
    return watch;
  }

  /** A new namespace with a pool and its F5EPP. */
  async function newSite(pool = "llama") {
    const namespace = await cluster.newNamespace();
    const objects = objectsIn(cluster, namespace);
    await objects.create(INFERENCE_POOL, { ...inferencePool(namespace), metadata: { name: pool } });
    await objects.create(F5EPP_KIND, f5epp(namespace, "chat", { poolRef: { name: pool } }));
    stack.defer(() => objects.remove(F5EPP_KIND, "chat"));
    return {
      ...objects,
      namespace,
      programmed: () =>
        eventually(async () =>
          expect(conditionsOf(await objects.get(F5EPP_KIND, "chat"))).toContain("Programmed=True/Programmed"),
        ),
      untouched: async () =>
        expect([await objects.children(), (await objects.get(F5EPP_KIND, "chat")).status]).toEqual([
          [],
          undefined,
        ]),
      accepts: (kind, name, verdict) =>
        eventually(async () =>
          expect(conditionsOf(await objects.get(kind, name))).toEqual([`Accepted=${verdict}`]),
        ),
    };
  }

  async function addInstance(namespace, eppNamespaces) {
    const objects = objectsIn(cluster, namespace);
    await objects.create(CNE_INSTANCE, cneInstance(namespace, eppNamespaces));
    stack.defer(() => objects.remove(CNE_INSTANCE, "bnk").catch(() => {}));
    return {
      ...objects,
      list: (eppNamespaces) => objects.patch(CNE_INSTANCE, "bnk", { spec: { eppNamespaces } }),
    };
  }

  test("objectives and rewrites, whose CRDs come late, follow their pools and their specs", async () => {
    const site = await newSite();
    const { namespace } = site;
    await startWatch(["-n", namespace]);
    await cluster.installInferenceCrds([INFERENCE_OBJECTIVE, INFERENCE_MODEL_REWRITE]);
    const mixed = [{ targets: [{ modelRewrite: "a", weight: 1 }, { modelRewrite: "b" }] }];
    await site.create(INFERENCE_OBJECTIVE, objective(namespace, "gold", { priority: 5 }));
    await site.create(
      INFERENCE_OBJECTIVE,
      objective(namespace, "odd", { poolRef: { name: "llama", kind: "Service" } }),
    );
    await site.create(INFERENCE_MODEL_REWRITE, modelRewrite(namespace, "split", { rules: mixed }));
    await site.accepts(INFERENCE_OBJECTIVE, "gold", "True/Accepted");
    await site.accepts(INFERENCE_OBJECTIVE, "odd", "False/InvalidPoolRef");
    await site.accepts(INFERENCE_MODEL_REWRITE, "split", "False/InvalidRules");

    await site.patch(INFERENCE_MODEL_REWRITE, "split", {
      spec: { rules: [{ targets: [{ modelRewrite: "a" }] }] },
    });
    await site.accepts(INFERENCE_MODEL_REWRITE, "split", "True/Accepted");
    await site.patch(INFERENCE_OBJECTIVE, "gold", { spec: { poolRef: { name: "qwen" } } });
    await site.accepts(INFERENCE_OBJECTIVE, "gold", "False/PoolNotFound");
    await site.create(INFERENCE_POOL, inferencePool(namespace, "qwen"));
    await site.accepts(INFERENCE_OBJECTIVE, "gold", "True/Accepted");
    await site.remove(INFERENCE_POOL, "llama");
    await site.accepts(INFERENCE_MODEL_REWRITE, "split", "False/PoolNotFound");
    expect((await site.get(INFERENCE_OBJECTIVE, "gold")).status.conditions[0].observedGeneration).toBe(2);
    for (const name of ["gold", "odd"]) await site.remove(INFERENCE_OBJECTIVE, name);
    await site.remove(INFERENCE_MODEL_REWRITE, "split");
  });

  test("reconcile judges them too, once, and leaves one that another controller writes", async () => {
    const site = await newSite();
    const { namespace } = site;
    await site.create(INFERENCE_OBJECTIVE, objective(namespace, "gold"));
    expect(await reconcile("-n", namespace)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("/gold status updated"),
    });
    await site.accepts(INFERENCE_OBJECTIVE, "gold", "True/Accepted");
    expect((await reconcile("-n", namespace)).stdout).toContain("/gold unchanged");

    const [condition] = (await site.get(INFERENCE_OBJECTIVE, "gold")).status.conditions;
    await site.patch(
      INFERENCE_OBJECTIVE,
      "gold",
      { status: { conditions: [{ ...condition, reason: "Theirs" }] } },
      "status",
    );
    expect((await reconcile("-n", namespace)).stderr).toContain("writes its status");
    await site.accepts(INFERENCE_OBJECTIVE, "gold", "True/Theirs");
    await site.remove(INFERENCE_OBJECTIVE, "gold");
  });

  test.each([
    ["a dot", "llama.v2"],
    ["60 characters", "l".repeat(60)],
    ["249 characters", "l".repeat(249)],
    ["a digit first", "7b"],
  ])("a pool name with %s gets a clear condition and no child", async (_, pool) => {
    const site = await newSite(pool);
    expect((await reconcile("-n", site.namespace)).code).toBe(1);
    const { status } = await site.get(F5EPP_KIND, "chat");
    expect(status.conditions[0]).toMatchObject({
      type: "Accepted",
      status: "False",
      message: expect.stringContaining("cannot name a Service"),
    });
    expect(await site.children()).toEqual([]);
  });

  test("with no CNEInstance the flags decide, under the rights of an install for those namespaces", async () => {
    const [first, second, other] = [await newSite(), await newSite(), await newSite()];
    const chosen = ["--namespaces", `${first.namespace},${second.namespace}`];
    const narrow = await installController(cluster, chosen, await cluster.newNamespace());
    const watch = await startWatch([...chosen, "--leader-elect"], narrow);
    await first.programmed();
    await second.programmed();
    await other.untouched();
    expect(watch.log()).not.toMatch(/"level":"(warn|error)"/);
    expect((await epp(["watch", "-A"], narrow)).stderr).toContain("is forbidden");
    account = await installController(cluster);
  });

  test("a CNEInstance decides for reconcile: unset and empty mean none, and All means all", async () => {
    await cluster.installSchemalessCrd(CNE_INSTANCE);
    const [listed, unlisted] = [await newSite(), await newSite()];
    const instance = await addInstance("default", undefined);
    const refusal = {
      code: 1,
      stderr: expect.stringContaining(`CNEInstance default/bnk does not list namespace ${listed.namespace}`),
    };
    expect(await reconcile("-n", listed.namespace)).toMatchObject(refusal);
    await instance.list([]);
    expect(await reconcile("chat", "-n", listed.namespace, "--take-over")).toMatchObject(refusal);
    await listed.untouched();

    await instance.list([listed.namespace]);
    expect(await reconcile("-A")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(unlisted.namespace),
    });
    await listed.programmed();
    await unlisted.untouched();
    await instance.list(["All"]);
    await reconcile();
    await unlisted.programmed();
  });

  test("watch follows CNEInstances as they come, change and go", async () => {
    const [first, second] = [await newSite(), await newSite()];
    // No flag names a namespace, so the context's holds only until there is a CNEInstance.
    const watch = await startWatch([]);
    const instance = await addInstance("default", [first.namespace]);
    await first.programmed();
    await watch.until(() => expect(watch.log()).toContain(`does not list namespace ${second.namespace}`));
    await second.untouched();
    await addInstance("kube-system", [second.namespace]);
    await second.programmed();

    await instance.list([]);
    await watch.until(() => expect(watch.log()).toContain(`does not list namespace ${first.namespace}`));
    expect(await first.children()).toHaveLength(6);
  });

  test("watch stops writing when the CRD becomes someone else's, and resumes if it is ours again", async () => {
    const crds = objectsIn(cluster, undefined);
    const label = (manager) =>
      crds.patch(CRD, "f5-epps.inference.k8s.f5.com", {
        metadata: { labels: { "app.kubernetes.io/managed-by": manager } },
      });
    const early = await newSite();
    const watch = await startWatch(["-A"]);
    await early.programmed();
    await label("Helm");
    await watch.until(() => expect(watch.log()).toContain("F5's controller is probably in charge"));
    const late = await newSite();
    await watch.until(() => expect(watch.log()).toContain(`${late.namespace}/chat`));
    await late.untouched();
    await label("kubectl-epp");
    await late.programmed();
  });
});

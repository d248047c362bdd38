import { afterAll, beforeAll, beforeEach, expect, test } from "bun:test";
import { KubeClient } from "../lib/cluster/kube/client.ts";
import { Informer } from "../lib/cluster/kube/informer.ts";
import { connect } from "../lib/cluster/kube/kubeconfig.ts";
import { Election } from "../lib/cluster/kube/lease.ts";
import { CONFIG_MAP, LEASE, typeMeta } from "../lib/cluster/kube/objects.ts";
import { SILENT } from "../lib/core/log.ts";
import { startCluster } from "./harness/cluster.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

suite("the Kubernetes client", CONTROL_PLANE, () => {
  let cluster;
  let client;
  let namespace;
  const clientAs = async (as) =>
    new KubeClient(await connect({ kubeconfig: cluster.env.KUBECONFIG, as }), "test", 30_000);

  const grant = (user) =>
    cluster.kubectl([
      "create",
      "rolebinding",
      user,
      "-n",
      namespace,
      "--clusterrole=cluster-admin",
      `--user=${user}`,
    ]);

  beforeAll(async () => {
    cluster = await startCluster();
    client = await clientAs(undefined);
  });
  beforeEach(async () => {
    namespace = await cluster.newNamespace();
  });
  afterAll(() => cluster.stop());

  function follow(stack, through, kind, options = {}) {
    const informer = new Informer(
      through,
      kind,
      { namespace },
      { logger: SILENT, onUpdate() {}, ...options },
    );
    informer.start(stack.adopt(new AbortController(), (stop) => stop.abort()).signal);
    return informer;
  }

  function candidate(stack, identity, leaseSeconds = 15, through = client) {
    const lease = { namespace, name: "vote" };
    const seen = [];
    const onChange = (leader) => seen.push(leader);
    const election = new Election(through, { lease, identity, leaseSeconds, logger: SILENT, onChange });
    const started = election.start();
    stack.defer(() => election.stop());
    return { election, seen, started };
  }

  test("an optional kind may be absent, come and go", async () => {
    const kind = { apiVersion: "example.org/v1", kind: "Widget", plural: "widgets" };
    using stack = new DisposableStack();
    const informer = follow(stack, client, kind, { optional: true });
    await eventually(() => expect([informer.synced, informer.unavailable]).toEqual([true, "absent"]));
    await cluster.installSchemalessCrd(kind);
    await client.create(kind, { ...typeMeta(kind), metadata: { namespace, name: "a" } });
    await eventually(() => expect([informer.list().length, informer.unavailable]).toEqual([1, undefined]));
    await cluster.kubectl(["delete", "crd/widgets.example.org"]);
    await eventually(() => expect([informer.list(), informer.unavailable]).toEqual([[], "absent"]));
  });

  test("a forbidden kind is an outage, unless it is optional", async () => {
    using stack = new DisposableStack();
    const needed = follow(stack, await clientAs("intern"), CONFIG_MAP);
    const optional = follow(stack, await clientAs("intern"), CONFIG_MAP, { optional: true });
    await eventually(() =>
      expect([needed.outage?.error, optional.unavailable]).toEqual([
        expect.stringContaining("forbidden"),
        "forbidden",
      ]),
    );
    await grant("intern");
    await eventually(() =>
      expect([needed.synced, needed.outage, optional.unavailable]).toEqual([true, undefined, undefined]),
    );
  });

  test("a write shows in the cache at once, but cannot bring back what has since been deleted", async () => {
    const informer = new Informer(client, CONFIG_MAP, { namespace }, { logger: SILENT, onUpdate() {} });
    await informer.sync();
    const written = await client.create(CONFIG_MAP, { metadata: { namespace, name: "a" } });
    informer.wrote(written);
    expect(informer.list()).toEqual([written]);
    await client.delete(CONFIG_MAP, written);
    await informer.sync();
    informer.wrote(written);
    expect(informer.list()).toEqual([]);
  });

  test("one candidate leads, the other knows it, and a release hands over before the Lease expires", async () => {
    await using stack = new AsyncDisposableStack();
    const first = candidate(stack, "first", 600);
    await eventually(() => expect(first.election.leading).toBe(true));
    const second = candidate(stack, "second");
    await eventually(() => expect(second.election.leader).toBe("first"));
    await first.election.stop();
    await eventually(() => expect(second.seen).toEqual(["first", "second"]));
    expect(first.seen).toEqual(["first", undefined]);
    expect((await client.get(LEASE, { namespace, name: "vote" })).spec.leaseTransitions).toBe(1);
  });

  test("a candidate that loses the race for a new Lease knows the winner once it has started", async () => {
    const spec = { holderIdentity: "winner", leaseDurationSeconds: 600 };
    const overtaken = {
      withTimeout: () => overtaken,
      find: (kind, ref) => client.find(kind, ref),
      async create(kind, lease) {
        await client.create(kind, { ...lease, spec });
        return client.create(kind, lease);
      },
    };
    await using stack = new AsyncDisposableStack();
    const { seen, started } = candidate(stack, "loser", 15, overtaken);
    await started;
    expect(seen).toEqual(["winner"]);
  });

  test("a candidate that may not read the Lease starts all the same", async () => {
    await using stack = new AsyncDisposableStack();
    const { election, started } = candidate(stack, "outsider", 15, await clientAs("outsider"));
    await started;
    expect(election.leader).toBeUndefined();
  });

  test("a silent holder is outwaited, whatever its clock said", async () => {
    const spec = {
      holderIdentity: "dead",
      leaseDurationSeconds: 1,
      renewTime: "2999-01-01T00:00:00.000000Z",
    };
    await client.create(LEASE, { metadata: { namespace, name: "vote" }, spec });
    await using stack = new AsyncDisposableStack();
    const { seen } = candidate(stack, "heir");
    await eventually(() => expect([seen[0], seen.at(-1)]).toEqual(["dead", "heir"]));
  });

  test("a leader that cannot renew steps down, and stands again", async () => {
    await using stack = new AsyncDisposableStack();
    await grant("voter");
    const { election } = candidate(stack, "only", 2, await clientAs("voter"));
    await eventually(() => expect(election.leading).toBe(true));
    await cluster.kubectl(["delete", "rolebinding/voter", "-n", namespace]);
    await eventually(() => expect(election.leader).toBeUndefined());
    await grant("voter");
    await eventually(() => expect(election.leading).toBe(true));
  });
});

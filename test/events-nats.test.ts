import { expect, test } from "bun:test";
import { olderWorkerIdOf, workerIdOf } from "../lib/picker/engines/worker-id.ts";
import { endpointAt, follow, prompt } from "./harness/feed.ts";
import { eventually, freePorts } from "./harness/process.ts";
import { blocksOf, dynamoWorker, ENCODINGS, GENERATIONS, startNats } from "./harness/publishers.ts";
import { suite } from "./harness/suite.ts";

const stored = (seed) => ENCODINGS.dynamo.stored(blocksOf(prompt(seed)));
const removed = (seed) => ENCODINGS.dynamo.removed(blocksOf(prompt(seed)));
const podNamed = (name, more = {}) => endpointAt("127.0.0.1", { name, ...more });

async function setUp(pods, settings = {}) {
  const [port] = freePorts(1);
  const nats = await startNats(port);
  const following = follow({ transport: "nats", url: nats.url, ...settings }, pods);
  await following.shows(undefined, { state: "connected" });
  return { ...following, nats, port };
}

suite("Dynamo's cache events over NATS", ["nats-server"], () => {
  test.each(Object.keys(GENERATIONS))("arrive on %s", async (subject) => {
    const [pod, other] = [podNamed("worker-0"), podNamed("worker-1")];
    const { nats, holds } = await setUp([pod, other]);
    const worker = dynamoWorker(workerIdOf(pod.name), { subject });
    await worker.send(nats, [...stored(1), ...stored(1), ...stored(2)]);
    await holds(pod, { 1: 64, 2: 64 });
    await holds(other, { 1: 0 });
    await worker.send(nats, removed(1));
    await holds(pod, { 1: 0, 2: 64 });
    await worker.send(nats, ["cleared"]);
    await holds(pod, { 2: 0 });
  });

  test("kv_events_topic, as F5 spells it, chooses one subject", async () => {
    const pod = podNamed("worker-0");
    const { nats, holds, feed } = await setUp([pod], {
      topic: "component.backend.endpoint.generate.kv-events",
    });
    const subject = "namespace.dynamo.component.backend.kv-events";
    await dynamoWorker(workerIdOf(pod.name), { subject }).send(nats, stored(1));
    await dynamoWorker(workerIdOf(pod.name)).send(nats, stored(2));
    await holds(pod, { 2: 64 });
    expect(feed.health().received).toBe(1);
  });

  test("a worker is found by either hash of its pod's name, or by its metrics, and then by rank", async () => {
    const older = podNamed("older");
    const labelled = podNamed("labelled", { load: { workerId: "7" } });
    const ranks = [0, 1].map((rank) => podNamed(`wide-rank-${rank}`, { podName: "wide", rank }));
    const { nats, holds, shows, feed } = await setUp([older, labelled, ...ranks]);
    await dynamoWorker(99).send(nats, stored(1));
    await shows(undefined, { trouble: { reason: "unknown-publisher" }, dropped: { "unknown-publisher": 1 } });

    await dynamoWorker(olderWorkerIdOf("older")).send(nats, stored(1));
    await dynamoWorker(7).send(nats, stored(2));
    await dynamoWorker(workerIdOf("wide"), { rank: 1 }).send(nats, stored(3));
    await holds(ranks[1], { 3: 64 });
    await Promise.all([holds(older, { 1: 64 }), holds(labelled, { 2: 64 }), holds(ranks[0], { 3: 0 })]);
    expect([older, labelled, ranks[0]].map((pod) => feed.workerId(pod))).toEqual([
      olderWorkerIdOf("older"),
      "7",
      workerIdOf("wide"),
    ]);
    expect(feed.health().trouble).toBeUndefined();
  });

  test("a restart of NATS costs only what was lost in it, and a worker's restart clears its blocks", async () => {
    const [steady, gapped] = [podNamed("steady"), podNamed("gapped")];
    const { nats, port, holds, shows, feed } = await setUp([steady, gapped]);
    const workers = [steady, gapped].map(({ name }) => dynamoWorker(workerIdOf(name)));
    for (const worker of workers) await worker.send(nats, stored(1));
    await holds(gapped, { 1: 64 });
    await nats.stop();
    await shows(undefined, { state: "connecting", trouble: { reason: "unreachable" } });

    workers[1].next += 3;
    const again = await startNats(port);
    await shows(undefined, { state: "receiving", trouble: undefined });
    for (const worker of workers) await worker.send(again, stored(2));
    await holds(gapped, { 1: 0, 2: 64 });
    await holds(steady, { 1: 64, 2: 64 });
    expect(feed.health().dropped).toEqual({ lost: 3 });

    const restarted = dynamoWorker(workerIdOf("steady"), { publisher: 2 });
    restarted.next = workers[0].next;
    await restarted.send(again, stored(3));
    await holds(steady, { 1: 0, 3: 64 });
  });

  test("garbage is counted and passed over", async () => {
    const pod = podNamed("worker-0");
    const { nats, holds, feed } = await setUp([pod]);
    for (const garbage of ["", "{", "[[[", '{"worker_id":1}'])
      nats.client.publish(Object.keys(GENERATIONS)[0], garbage);
    nats.client.publish("prefill.queue", "not an event");
    await dynamoWorker(workerIdOf(pod.name)).send(nats, stored(1));
    await holds(pod, { 1: 64 });
    expect(feed.health().dropped).toEqual({ malformed: 4 });
  });

  test("credentials in the URL are used, and never shown", async () => {
    const [port] = freePorts(1);
    const login = { user: "alice", pass: "s3cret#/@:" };
    await startNats(port, { flags: ["--user", login.user, "--pass", login.pass], login });
    const using = (url) => follow({ transport: "nats", url }, [podNamed("worker-0")]);
    for (const pass of [login.pass, encodeURIComponent(login.pass)]) {
      await using(`nats://alice:${pass}@127.0.0.1:${port}`).shows(undefined, { state: "connected" });
    }
    for (const [url, reason] of [
      [`nats://alice:s3cret@127.0.0.1:${port}`, "unauthorized"],
      [`nats://s3cret@127.0.0.1:${freePorts(1)}`, "unreachable"],
      ["ftp://alice:s3cret@127.0.0.1", "bad-url"],
      ["nats://alice:s3cret", "bad-url"],
    ]) {
      const { log, feed } = using(url);
      await eventually(() => expect(log).toMatchObject([{ reason }]));
      expect(JSON.stringify([log, feed.health()])).not.toMatch(/s3cret|alice/);
    }
  });
});

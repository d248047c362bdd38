import { expect, onTestFinished, test } from "bun:test";
import { endpointAt, follow, prompt } from "./harness/feed.ts";
import { eventually } from "./harness/process.ts";
import { blocksOf, ENCODINGS, LIBZMQ, startLibzmq } from "./harness/publishers.ts";
import { PODS, suite } from "./harness/suite.ts";

const ZMQ = { transport: "zmq" };
const stored = (seed, size = 16) => ENCODINGS.vllm.stored(blocksOf(prompt(seed), size));

let pods = 0;
const newPod = (more = {}) => endpointAt(`127.0.8.${++pods}`, more);

suite("cache events from libzmq", [...LIBZMQ, PODS], () => {
  test.each([
    ["vllm", 20080],
    ["sglang", 5557],
  ])("%s's stores and removals arrive on port %d, unconfigured", async (engine, port) => {
    const pod = newPod();
    const { heard, holds, shows, feed } = follow(ZMQ, [pod]);
    await shows(pod, { state: "connecting", trouble: { reason: "unreachable" } });
    expect(feed.health().trouble.message).toContain("port 20080 (ECONNREFUSED) or port 5557");

    const publisher = startLibzmq(`${pod.ip}:${port}`);
    await publisher.until(heard(pod));
    const blocks = blocksOf(prompt(1));
    await publisher.send(ENCODINGS[engine].stored(blocks));
    await holds(pod, { 1: 64 });
    await publisher.send(ENCODINGS[engine].removed(blocks.slice(1, 2)));
    await holds(pod, { 1: 16 });
    await publisher.send([["AllBlocksCleared"]]);
    await holds(pod, { 1: 0 });
    expect(feed.health(pod)).toMatchObject({ state: "receiving", trouble: undefined });
  });

  test.each(["", "kv@topic"])("a late start and a gap are filled by replay (topic %j)", async (topic) => {
    const pod = newPod();
    const publisher = startLibzmq(`${pod.ip}:20080`, { replay: `${pod.ip}:20081`, topic });
    await publisher.send(stored(1));
    const { holds, feed, cached } = follow(ZMQ, [pod]);
    await holds(pod, { 1: 64 });
    await publisher.send(stored(2), { lose: true });
    await publisher.until(() => cached(pod, prompt(2)) === 64);
    await holds(pod, { 1: 64 });
    expect([feed.health(pod).received, feed.health(pod).dropped]).toEqual([2, {}]);
  });

  test("a gap with no replay forgets the pod", async () => {
    const pod = newPod();
    const { heard, holds, feed } = follow(ZMQ, [pod]);
    const publisher = startLibzmq(`${pod.ip}:20080`);
    await publisher.until(heard(pod));
    await publisher.send(stored(1));
    await holds(pod, { 1: 64 });
    await publisher.send(stored(2), { lose: true });
    await publisher.send(stored(3));
    await holds(pod, { 1: 0, 2: 0, 3: 64 });
    expect(feed.health(pod).dropped).toEqual({ lost: 1 });
  });

  test("a restarted engine's old blocks go, even if it has sent more than before", async () => {
    const pod = newPod();
    const startEngine = () => startLibzmq(`${pod.ip}:5557`, { replay: `${pod.ip}:5558` });
    const first = startEngine();
    await first.send(stored(1));
    const { holds, shows, cached } = follow(ZMQ, [pod]);
    await holds(pod, { 1: 64 });
    await first.stop();
    await shows(pod, { state: "connecting" });
    const second = startEngine();
    await second.send(stored(2), { lose: true });
    await second.send(stored(3), { lose: true });
    await second.until(() => cached(pod, prompt(3)) === 64);
    await holds(pod, { 1: 0, 2: 64 });
  });

  test("each rank has its port: those that the metrics name, or one for each serving port", async () => {
    const shared = newPod();
    const { ip } = newPod();
    const [first, second] = [8000, 8001].map((port) => endpointAt(ip, { address: `${ip}:${port}` }));
    const { heard, holds, shows, lookup } = follow(ZMQ, [shared, second, first]);
    shared.load = { ranks: [0, 1] };
    for (const pod of [shared, second]) {
      const publisher = startLibzmq(`${pod.ip}:20081`, { rank: 1 });
      await publisher.until(heard(pod));
      await publisher.send(stored(1));
      await holds(pod, { 1: 64 });
      expect(lookup(prompt(1)).rankAt(pod)).toBe(1);
    }
    await holds(first, { 1: 0 });
    await shows(shared, { state: "receiving", trouble: { reason: "unreachable" } });
    shared.load = { ranks: [1] };
    await shows(shared, { state: "receiving", trouble: undefined });
  });

  test.each([
    ["127.0.8.250", "127.0.0.1:5601"],
    ["0:0:0:0:0:0:0:1", "[::1]:5601"],
  ])(
    "a publisher that dials from %s is known by that address, once its pod is Ready",
    async (ip, listener) => {
      const [pod, other] = [endpointAt(ip), newPod()];
      const { heard, holds, setEndpoints } = follow({ ...ZMQ, dial: false, listen: { port: 5601 } }, [other]);
      const publisher = startLibzmq(listener, {
        dialFrom: ip.includes(":") ? "[::1]" : ip,
        topic: `kv@${other.ip}@m`,
      });
      await publisher.send([]);
      setEndpoints([other, pod]);
      await publisher.until(heard(pod));
      await publisher.send(stored(1));
      await holds(pod, { 1: 64 });
      await holds(other, { 1: 0 });
    },
  );

  test("an IPv6 pod is dialed, and replays", async () => {
    const pod = endpointAt("::1");
    await startLibzmq("[::1]:20080", { replay: "[::1]:20081" }).send(stored(1));
    await follow(ZMQ, [pod]).holds(pod, { 1: 64 });
  });

  test("a pod that takes new prompts and announces nothing is called silent, until it does", async () => {
    const pod = newPod();
    const { heard, shows, lookup } = follow(ZMQ, [pod]);
    const publisher = startLibzmq(`${pod.ip}:20080`);
    await publisher.until(heard(pod));
    for (let seed = 1; seed <= 5; seed++)
      lookup(prompt(seed), performance.now() - 6000)
        .sentTo(pod)
        .keep(performance.now() - 6000);
    await shows(pod, { trouble: { reason: "silent" } });
    await publisher.send(stored(5));
    await shows(pod, { trouble: undefined });
  });

  test("another block size is adopted, shown and logged once", async () => {
    const pod = newPod();
    const { heard, holds, shows, log } = follow(ZMQ, [pod]);
    const publisher = startLibzmq(`${pod.ip}:20080`);
    await publisher.until(heard(pod));
    await publisher.send([...stored(1, 32), ...stored(2, 32)]);
    await holds(pod, { 1: 64, 2: 64 });
    await shows(pod, { blockSize: 32, trouble: undefined });
    await eventually(() =>
      expect(log.filter(({ blockSize }) => blockSize)).toMatchObject([{ blockSize: 32, configured: 16 }]),
    );
  });

  test("two ranks start on the documented ports, and each replays its own blocks", async () => {
    const pod = newPod();
    pod.load = { ranks: [0, 1] };
    for (const rank of pod.load.ranks)
      await startLibzmq(`${pod.ip}:${5557 + rank}`, { replay: `${pod.ip}:${5657 + rank}`, rank }).send(
        stored(rank + 1),
      );
    const { holds, lookup } = follow(ZMQ, [pod]);
    await holds(pod, { 1: 64, 2: 64 });
    expect([1, 2].map((seed) => lookup(prompt(seed)).rankAt(pod))).toEqual([0, 1]);
  });

  test("garbage, a huge message and the wrong protocol each harm only their own pod", async () => {
    const [good, noisy, web] = [newPod(), newPod(), newPod()];
    const server = Bun.listen({
      hostname: web.ip,
      port: 20080,
      socket: { data: (socket) => void socket.end("HTTP/1.1 400 Bad Request\r\n\r\n") },
    });
    onTestFinished(() => server.stop(true));
    const { heard, holds, shows, cached } = follow(ZMQ, [good, noisy, web]);
    const [fine, bad] = [good, noisy].map(({ ip }) => startLibzmq(`${ip}:20080`));
    await Promise.all([fine.until(heard(good)), bad.until(heard(noisy))]);
    await fine.send(stored(1));

    await bad.sendRaw(Buffer.from("not msgpack"));
    await bad.send([["BlockStored", "no hashes"], ["BlockPinned"], ...stored(2)]);
    await holds(noisy, { 2: 64 });
    await bad.sendRaw(Buffer.alloc(16 * 2 ** 20));
    await shows(noisy, { dropped: { malformed: 2, "unknown-type": 1, "too-large": 1 } });
    await shows(web, { trouble: { reason: "not-zmq" } });
    await holds(good, { 1: 64 });
    await shows(good, { state: "receiving", trouble: undefined });
    await eventually(async () => {
      await bad.send(stored(3));
      expect(cached(noisy, prompt(3))).toBe(64);
    });
  });
});

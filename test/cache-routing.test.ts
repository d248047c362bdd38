// From an engine's events to where Envoy sends the prompt, with the real picker and tokenizer between.
import { expect, onTestFinished, test } from "bun:test";
import { join } from "node:path";
import { ENGINE_NAMES } from "../lib/cluster/api/choices.ts";
import { generatePoolConfig } from "../lib/picker/config/generate.ts";
import { workerIdOf } from "../lib/picker/engines/worker-id.ts";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { idsOf, renderChat, tokenizerFiles } from "../lib/simulation/simulator/tokenizer.ts";
import { startServe } from "./harness/binary.ts";
import { chat, text, user } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { eventually, freePorts, scratch } from "./harness/process.ts";
import { blocksOf, dynamoWorker, ENCODINGS, LIBZMQ, startLibzmq, startNats } from "./harness/publishers.ts";
import { PODS, suite } from "./harness/suite.ts";

const messagesOf = (seed) => [user(text(seed, 2000))];
const blocksFor = (seed, size = 16) => blocksOf(idsOf(renderChat(messagesOf(seed))), size);

let hosts = 0;

/** Three pods behind Envoy. They publish nothing themselves: a test announces blocks in their names. */
async function startPool(engine, flags = []) {
  const pods = ["a", "b", "c"].map((name) => {
    const ip = `127.0.9.${++hosts}`;
    return { name, ip, ...startPod({ name, host: ip, engine }) };
  });
  const folder = scratch();
  for (const [name, content] of Object.entries(tokenizerFiles()))
    await Bun.write(join(folder, name), content);
  const nats = engine === "dynamo" ? await startNats(freePorts(1)[0]) : undefined;
  const picker = await startServe([
    ...[
      "--engine",
      engine,
      "--endpoints",
      pods.map(({ address }) => address).join(),
      "--tokenizer-path",
      folder,
    ],
    ...(nats ? ["--nats-url", nats.url] : []),
    ...flags,
  ]);
  const envoy = await startEnvoy(picker.extProc);
  onTestFinished(() => Promise.all([envoy, picker, ...pods].map((each) => each.stop())));

  const read = async (path) => (await fetch(`http://${picker.http}${path}`, { proxy: false })).json();
  const state = () => read(API_PATHS.state);
  const stateOf = async ({ address }) => (await state()).endpoints.find((each) => each.address === address);
  await eventually(async () => expect((await state()).tokenizer.state).toBe("ready"));

  /** Starts the pod's publisher, and waits until the picker hears it. */
  async function connect(pod) {
    const { received } = (await stateOf(pod)).events;
    const worker = dynamoWorker(workerIdOf(pod.name));
    const publisher = nats
      ? { send: (events) => worker.send(nats, events) }
      : startLibzmq(`${pod.ip}:${engine === "vllm" ? 20080 : 5557}`);
    await eventually(async () => {
      await publisher.send(ENCODINGS[engine].removed(blocksFor("nothing").slice(0, 1)));
      expect((await stateOf(pod)).events.received).toBeGreaterThan(received);
    });
    return publisher;
  }

  return {
    pods,
    picker,
    state,
    connect,
    indexes: (pod, blocks) => eventually(async () => expect((await stateOf(pod)).indexedBlocks).toBe(blocks)),
    /** The pod that answered, and how much of the prompt the picker believed it to hold. */
    async ask(seed) {
      const { pod } = await chat(envoy.url, messagesOf(seed));
      const [{ prefix }] = (await read(`${API_PATHS.decisions}?limit=1`)).decisions;
      return { pod, level: prefix.level, cached: prefix.cachedTokens };
    },
  };
}

suite("routing by cache events", ["envoy", "nats-server", ...LIBZMQ, PODS], () => {
  test.each(ENGINE_NAMES)(
    "%s: a prompt follows its blocks from pod to pod, until they are removed",
    async (engine) => {
      const { pods, connect, indexes, ask } = await startPool(engine);
      const blocks = blocksFor("followed");
      for (const pod of pods) {
        const publisher = await connect(pod);
        await publisher.send(ENCODINGS[engine].stored(blocks));
        await indexes(pod, blocks.length);
        for (let i = 0; i < 3; i++)
          expect(await ask("followed")).toEqual({ pod: pod.name, level: "events", cached: 2000 });
        await publisher.send(ENCODINGS[engine].removed(blocks));
        await indexes(pod, 0);
      }
      expect((await ask("followed")).cached).toBe(0);
    },
  );

  test("an engine that restarts is no longer credited with its old blocks", async () => {
    const { pods, connect, indexes, ask } = await startPool("vllm");
    const publisher = await connect(pods[1]);
    await publisher.send(ENCODINGS.vllm.stored(blocksFor("old")));
    await indexes(pods[1], 125);
    expect(await ask("old")).toMatchObject({ pod: "b", cached: 2000 });
    await publisher.stop();
    await indexes(pods[1], 0);
    await (await connect(pods[1])).send(ENCODINGS.vllm.stored(blocksFor("new")));
    await indexes(pods[1], 125);
    expect(await ask("new")).toMatchObject({ pod: "b", cached: 2000 });
    expect((await ask("old")).cached).toBe(0);
  });

  test("with another block size, the picker adopts it, and the log and the API say so", async () => {
    const { pods, picker, state, connect, ask } = await startPool("vllm");
    await (await connect(pods[0])).send(ENCODINGS.vllm.stored(blocksFor("wide", 64)));
    await eventually(() => expect(picker.log()).toContain("the picker has adopted it"));
    expect((await state()).endpoints[0].events).toMatchObject({ blockSize: 64, dropped: {} });
    expect(await ask("wide")).toEqual({ pod: "a", level: "events", cached: 1984 });
  });

  test("a pod that announces blocks without end fills only its share of the index", async () => {
    const config = generatePoolConfig({ engine: "vllm", mode: "aggregated", blockSize: 16, refreshMs: 50 });
    config.plugins.find(({ name }) => name === "prefix-cache").parameters.maxBlocks = 1500;
    const file = join(scratch(), "pool.yaml");
    await Bun.write(file, JSON.stringify(config));
    const { pods, picker, connect, indexes, ask } = await startPool("vllm", ["--config-file", file]);
    const [flood, modest] = [await connect(pods[0]), await connect(pods[1])];
    for (let seed = 0; seed < 10; seed++) await flood.send(ENCODINGS.vllm.stored(blocksFor(`flood ${seed}`)));
    await eventually(async () =>
      expect(await picker.metric("epp_cache_events_dropped_total", { reason: "index-full" })).toBe(6),
    );
    await indexes(pods[0], 500);
    await modest.send(ENCODINGS.vllm.stored(blocksFor("modest")));
    await indexes(pods[1], 125);
    expect(await ask("modest")).toMatchObject({ pod: "b", cached: 2000 });
  });
});

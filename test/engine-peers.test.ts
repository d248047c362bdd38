// The wire formats, against engines that this project did not write. Both listen on every interface,
// so they run only inside the tests' network namespace.
import { describe, expect, onTestFinished, test } from "bun:test";
import { join } from "node:path";
import { ENGINES } from "../lib/engines/engines.ts";
import { readLoad } from "../lib/engines/load.ts";
import { tokenizerFiles } from "../lib/simulator/tokenizer.ts";
import { endpointAt, follow } from "./harness/feed.ts";
import { BRIDGE, isIsolated } from "./harness/network.ts";
import { eventually, freePorts, scratch, start, succeed } from "./harness/process.ts";
import { startNats } from "./harness/publishers.ts";

/** A Python that has ai-dynamo installed, and llm-d-inference-sim's binary. */
const { EPP_TEST_DYNAMO_PYTHON: PYTHON, EPP_TEST_INFERENCE_SIM: SIM } = process.env;

const CACHE_BLOCKS = 32;
/** Four blocks and a bit, within the vocabulary. */
const prompt = (seed) => Array.from({ length: 70 }, (_, i) => 5 + ((seed * 31 + i) % 900));

function launch(command, env) {
  const peer = start(command, env);
  onTestFinished(() => peer.stop());
  return peer;
}

async function complete(port, model, tokens) {
  const response = await fetch(`http://127.0.0.1:${port}/v1/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model, prompt: tokens, max_tokens: 2 }),
  });
  const body = await response.text();
  if (!response.ok) throw new Error(body);
}

async function scrape(port, engine) {
  const page = await (await fetch(`http://127.0.0.1:${port}/metrics`)).bytes();
  return readLoad(Buffer.from(page), ENGINES[engine].series);
}

/** A prompt's blocks are announced, and are removed once others have filled the cache. */
async function expectStoreAndRemoval({ cached, feed }, pod, send) {
  let seed = 1;
  await eventually(async () => {
    await send(prompt(++seed));
    expect(feed.health(pod).state).toBe("receiving");
  });
  await send(prompt(0));
  await eventually(() => expect(cached(pod, prompt(0))).toBe(64));
  await eventually(async () => {
    await send(prompt(++seed));
    expect(cached(pod, prompt(0))).toBe(0);
  });
  const { trouble, dropped } = feed.health(pod);
  expect({ trouble, dropped }).toEqual({ trouble: undefined, dropped: {} });
}

async function startMocker(flags) {
  // Older builds find their own address by the default route. This one leads nowhere.
  await succeed(["ip", "route", "add", "default", "dev", BRIDGE.name]);
  onTestFinished(() => succeed(["ip", "route", "delete", "default"]));
  const [natsPort, httpPort] = freePorts(2);
  // Dynamo takes none above 32767.
  const metricsPort = 9090;
  const { url } = await startNats(natsPort, { flags: ["--jetstream", "--store_dir", scratch()] });
  // Older frontends find a tokenizer only in the Hub's cache.
  const hub = scratch();
  const model = join(hub, "models--m/snapshots/0");
  const config = {
    model_type: "llama",
    architectures: ["LlamaForCausalLM"],
    max_position_embeddings: 4096,
    vocab_size: 1000,
    eos_token_id: 4,
  };
  for (const [name, text] of Object.entries({ ...tokenizerFiles(), "config.json": JSON.stringify(config) })) {
    await Bun.write(join(model, name), text);
  }
  const env = {
    NATS_SERVER: url,
    DYN_EVENT_PLANE: "nats",
    DYN_FILE_KV: scratch(),
    HF_HUB_CACHE: hub,
    HF_HUB_OFFLINE: "1",
    HOME: scratch(),
  };
  const help = await succeed([PYTHON, "-m", "dynamo.mocker", "--help"]);
  const discovery = [help.includes("--discovery-backend") ? "--discovery-backend" : "--store-kv", "file"];
  await Bun.write(join(hub, "models--m/refs/main"), "0");
  const engine = [
    "--model-name",
    "m",
    "--block-size",
    "16",
    "--num-gpu-blocks-override",
    String(CACHE_BLOCKS),
  ];
  const worker = launch(
    [PYTHON, "-m", "dynamo.mocker", "--model-path", model, ...engine, ...discovery, ...flags],
    {
      ...env,
      DYN_SYSTEM_PORT: String(metricsPort),
    },
  );
  const frontend = launch(
    [PYTHON, "-m", "dynamo.frontend", "--http-port", String(httpPort), ...discovery],
    env,
  );
  const name = await worker.until(() =>
    frontend.until(
      async () => (await (await fetch(`http://127.0.0.1:${httpPort}/v1/models`)).json()).data[0].id,
    ),
  );
  return { url, metricsPort, send: (tokens) => complete(httpPort, name, tokens) };
}

describe.skipIf(!PYTHON || !isIsolated)("Dynamo's mocker", () => {
  test("publishes over NATS, as the worker that its metrics name", async () => {
    const { url, metricsPort, send } = await startMocker([]);
    const pod = endpointAt("127.0.0.1", { load: await scrape(metricsPort, "dynamo") });
    expect(pod.load.running).toBe(0);
    const following = follow({ transport: "nats", url }, [pod]);
    // Older builds have no such label, and without Kubernetes their id is random. It is in our complaint.
    pod.load.workerId ??= await eventually(async () => {
      await send(prompt(1));
      return following.feed.health().trouble.message.match(/worker (\d+)/)[1];
    });
    await expectStoreAndRemoval(following, pod, send);
  });

  test("publishes and replays over ZeroMQ, as vLLM does", async () => {
    const { send } = await startMocker(["--zmq-kv-events-ports", "5557", "--zmq-replay-ports", "5558"]);
    await eventually(() => send(prompt(1)));
    const pod = endpointAt("127.0.0.1");
    const following = follow({ transport: "zmq" }, [pod]);
    await eventually(() => expect(following.cached(pod, prompt(1))).toBe(64));
    await expectStoreAndRemoval(following, pod, send);
  });
});

describe.skipIf(!SIM || !isIsolated)("llm-d-inference-sim", () => {
  test.each([[[]], [["--use-vllm-map-event-format"]]])(
    "dials the picker and publishes, with %j",
    async (format) => {
      const [port, eventsPort] = freePorts(2);
      const pod = endpointAt("127.0.0.1");
      const following = follow({ transport: "zmq", dial: false, listen: { port: eventsPort } }, [pod]);
      const flags = `--model m --force-dummy-tokenizer --port ${port} --enable-kvcache --kv-cache-size ${CACHE_BLOCKS} --block-size 16 --event-batch-size 1 --zmq-endpoint tcp://127.0.0.1:${eventsPort}`;
      const sim = launch([SIM, ...flags.split(" "), ...format], { POD_IP: "127.0.0.1" });
      expect(await sim.until(() => scrape(port, "vllm"))).toMatchObject({
        waiting: 0,
        running: 0,
        kvUsage: 0,
        model: "m",
        blockSize: 16,
        cacheTokens: 16 * CACHE_BLOCKS,
      });
      await expectStoreAndRemoval(following, pod, (tokens) => complete(port, "m", tokens));
    },
  );
});

// The wire formats, against engines that this project did not write. Both listen on every interface,
// so they run only inside the tests' network namespace.
import { describe, expect, onTestFinished, test } from "bun:test";
import { join } from "node:path";
import { ENGINES } from "../lib/picker/engines/engines.ts";
import { readLoad } from "../lib/picker/engines/load.ts";
import { tokenizerFiles } from "../lib/simulation/simulator/tokenizer.ts";
import dynamo from "./harness/components/dynamo.ts";
import { endpointAt, follow } from "./harness/feed.ts";
import { isIsolated } from "./harness/network.ts";
import { eventually, freePorts, scratch, start } from "./harness/process.ts";
import { startNats } from "./harness/publishers.ts";
import { PODS, suite } from "./harness/suite.ts";

/** llm-d-inference-sim's binary. */
const SIM = process.env.EPP_TEST_INFERENCE_SIM;
/** -S keeps out whatever else this Python has installed. */
const PYTHON = ["python3", "-S"];

/** The mocker's imports take over a minute on a busy machine. */
const START_MS = 300_000;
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
  const [natsPort, httpPort] = freePorts(2);
  // Dynamo takes none above 32767.
  const metricsPort = 9090;
  const { url } = await startNats(natsPort);
  const model = scratch();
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
    PYTHONPATH: dynamo.folder,
    NATS_SERVER: url,
    DYN_EVENT_PLANE: "nats",
    DYN_FILE_KV: scratch(),
    HF_HUB_OFFLINE: "1",
    HOME: scratch(),
  };
  const discovery = ["--discovery-backend", "file"];
  const engine = [
    "--model-name",
    "m",
    "--block-size",
    "16",
    "--num-gpu-blocks-override",
    String(CACHE_BLOCKS),
  ];
  const worker = launch(
    [...PYTHON, "-m", "dynamo.mocker", "--model-path", model, ...engine, ...discovery, ...flags],
    {
      ...env,
      DYN_SYSTEM_PORT: String(metricsPort),
    },
  );
  const frontend = launch(
    [...PYTHON, "-m", "dynamo.frontend", "--http-port", String(httpPort), ...discovery],
    env,
  );
  const served = async () =>
    (await (await fetch(`http://127.0.0.1:${httpPort}/v1/models`)).json()).data[0].id;
  const name = await worker.until(() => frontend.until(() => eventually(served, START_MS)));
  return { url, metricsPort, send: (tokens) => complete(httpPort, name, tokens) };
}

suite("Dynamo's mocker", [...dynamo.provides, "nats-server", PODS], () => {
  test(
    "publishes over NATS, as the worker that its metrics name",
    async () => {
      const { url, metricsPort, send } = await startMocker([]);
      const pod = endpointAt("127.0.0.1", { load: await scrape(metricsPort, "dynamo") });
      expect(pod.load.running).toBe(0);
      const following = follow({ transport: "nats", url }, [pod]);
      await expectStoreAndRemoval(following, pod, send);
    },
    2 * START_MS,
  );

  test(
    "publishes and replays over ZeroMQ, as vLLM does",
    async () => {
      const { send } = await startMocker(["--zmq-kv-events-ports", "5557", "--zmq-replay-ports", "5558"]);
      await eventually(() => send(prompt(1)));
      const pod = endpointAt("127.0.0.1");
      const following = follow({ transport: "zmq" }, [pod]);
      await eventually(() => expect(following.cached(pod, prompt(1))).toBe(64));
      await expectStoreAndRemoval(following, pod, send);
    },
    2 * START_MS,
  );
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

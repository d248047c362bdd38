// llm-d's own picker and this one get the same pods and requests, and must rate the same pods best.
// It listens on every interface, so it runs only inside the tests' network namespace.
import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { createPicker } from "../lib/index.ts";
import { seeded } from "../lib/simulation/simulator/text.ts";
import {
  checkHealth,
  destinationOf,
  extProcClient,
  requestBody,
  requestHeaders,
  responseBody,
  responseHeaders,
} from "./harness/grpc.ts";
import { isIsolated } from "./harness/network.ts";
import { page } from "./harness/picker.ts";
import { eventually, freePorts, scratch, start, TIMEOUT_MS } from "./harness/process.ts";
import { blocksOf, ENCODINGS, startLibzmq } from "./harness/publishers.ts";
import { byteTokenizer, folderOf } from "./harness/tokenizers.ts";

const { EPP_TEST_LLM_D_EPP: PEER } = process.env;

const MODEL = "m";
const BLOCK = 64;
const REQUESTS = 150;
const IPS = [2, 3, 4, 5].map((host) => `127.0.0.${host}`);
const [PORT, EVENTS_PORT] = [18_000, 15_556];

const plugin = (type, parameters) => ({ type, parameters });
const affinity = (parameters) => [
  plugin("prefix-cache-affinity-filter", parameters),
  plugin("token-load-scorer"),
];
const PRECISE = { prefixMatchInfoProducerName: "precise-prefix-cache-producer" };

/** The producers, and the profile's plugins with their weights. */
const SETUPS = {
  "its default guide": {
    producers: [plugin("approx-prefix-cache-producer"), plugin("inflight-load-producer")],
    profile: affinity(),
  },
  "the same, with pods slow enough to break affinity": {
    producers: [plugin("approx-prefix-cache-producer"), plugin("inflight-load-producer")],
    profile: affinity({ peakPrefillThroughput: 30 }),
  },
  "its chart's default": {
    producers: [],
    profile: ["queue-scorer", "kv-cache-utilization-scorer", "prefix-cache-scorer"].map((type) =>
      plugin(type),
    ),
    weights: [2, 2, 3],
  },
  "its precise guide": {
    isPrecise: true,
    producers: [
      plugin("token-producer", { modelName: MODEL, vllm: { url: `http://${IPS[0]}:${PORT}` } }),
      plugin("endpoint-notification-source"),
      plugin("precise-prefix-cache-producer", {
        tokenProcessorConfig: { blockSizeTokens: BLOCK },
        speculativeIndexing: true,
        speculativeTTL: "10m",
        kvEventsConfig: {
          topicFilter: "kv@",
          discoverPods: true,
          podDiscoveryConfig: { socketPort: EVENTS_PORT },
        },
      }),
      plugin("inflight-load-producer", PRECISE),
    ],
    sources: [
      {
        pluginRef: "endpoint-notification-source",
        extractors: [{ pluginRef: "precise-prefix-cache-producer" }],
      },
    ],
    profile: affinity(PRECISE),
  },
};

function configOf({ producers, profile, weights = [], sources }, extra) {
  const refs = profile.map(({ type }, index) => ({ pluginRef: type, weight: weights[index] }));
  return {
    apiVersion: "llm-d.ai/v1alpha1",
    kind: "EndpointPickerConfig",
    plugins: [...producers, ...profile, ...extra.plugins],
    schedulingProfiles: [{ name: "default", plugins: [...refs, extra.ref] }],
    dataLayer: { sources, ...extra.dataLayer },
  };
}

async function startPeer(stack, setup) {
  const folder = scratch();
  const [endpoints, file] = ["endpoints.yaml", "config.yaml"].map((name) => join(folder, name));
  await Bun.write(
    endpoints,
    JSON.stringify({
      endpoints: IPS.map((address, index) => ({ name: `pod-${index}`, address, port: `${PORT}` })),
    }),
  );
  const config = configOf(setup, {
    // It then names every candidate, with its total.
    plugins: [
      plugin("file-discovery", { path: endpoints }),
      plugin("max-score-picker", { maxNumOfEndpoints: IPS.length }),
    ],
    ref: { pluginRef: "max-score-picker" },
    dataLayer: { discovery: { pluginRef: "file-discovery" } },
  });
  await Bun.write(file, JSON.stringify(config));
  const [grpc, health, metrics] = freePorts(3);
  const flags = `--pool-name=p --secure-serving=false --metrics-endpoint-auth=false --tracing=false --emit-endpoint-scores --grpc-port=${grpc} --grpc-health-port=${health} --metrics-port=${metrics}`;
  const peer = start([PEER, `--config-file=${file}`, ...flags.split(" ")]);
  stack.defer(peer.stop);
  await peer.until(async () =>
    expect(
      await checkHealth(`127.0.0.1:${grpc}`, "").catch(() => checkHealth(`127.0.0.1:${health}`, "")),
    ).toBe("SERVING"),
  );
  const client = extProcClient(`127.0.0.1:${grpc}`);
  stack.defer(client.close);

  return async (body, id) => {
    const call = client.open();
    call.send(requestHeaders({ ":path": "/v1/completions", "x-request-id": id }), requestBody(body));
    const reply = await call.next();
    const { fields } = reply.dynamicMetadata.fields["envoy.lb"].structValue;
    const totals = Object.entries(fields["x-gateway-destination-endpoint-scores"].structValue.fields);
    while (!(await call.next()).requestBody.response.bodyMutation.streamedResponse.endOfStream);
    return {
      address: destinationOf(reply).split(",")[0],
      totals: totals.map(([address, { numberValue = 0 }]) => [address, numberValue]),
      async firstByte() {
        call.send(responseHeaders(), responseBody("data: {}\n\n"));
        await call.next();
        await call.next();
      },
      async done() {
        call.send(responseBody("data: [DONE]\n\n", true));
        call.halfClose();
        await call.rest();
      },
    };
  };
}

/**
 * At ebab687 the peer runs its producers in an order that it draws at start. In one order it counts a request's
 * cached tokens as load, against its own docs, which later releases fix. So it is started until it draws the other.
 */
async function startOrderedPeer(stack, setup) {
  const body = JSON.stringify({ model: MODEL, prompt: Array(BLOCK).fill(1), stream: true });
  for (let starts = 0; starts < 40; starts++) {
    await using attempt = new AsyncDisposableStack();
    const peer = await startPeer(attempt, setup);
    async function bestTotal(id) {
      const { totals, firstByte, done } = await peer(body, id);
      await firstByte();
      await done();
      await Bun.sleep(100);
      return Math.max(...totals.map(([, total]) => total));
    }
    if ((await bestTotal("cold")) >= (await bestTotal("warm"))) continue;
    stack.use(attempt.move());
    return peer;
  }
  throw new Error("the peer never counted a cached prompt as less load");
}

/** A scorer too light to change any ranking makes this picker break ties as the peer did, so both see one history. */
async function startOurs(stack, setup) {
  let follow;
  const picker = createPicker({
    endpoints: IPS.map((ip) => `${ip}:${PORT}`),
    config: configOf(setup, { plugins: [plugin("tie")], ref: { pluginRef: "tie", weight: 1e-10 } }),
    scorers: { tie: (_, endpoints) => endpoints.map(({ address }) => Number(address === follow)) },
    tokenizer: setup.isPrecise && { name: MODEL, source: "local", path: folderOf(byteTokenizer()) },
  });
  stack.defer(picker.close);
  if (setup.isPrecise) await eventually(() => expect(picker.report().tokenizer.state).toBe("ready"));
  return {
    picker,
    pick(body, address) {
      follow = address;
      return picker.pick({ body, headers: { ":path": "/v1/completions" } });
    },
  };
}

function bestOf(totals) {
  const top = Math.max(...totals.map(([, total]) => total));
  return totals.flatMap(([address, total]) => (top - total < 1e-9 ? address : [])).sort();
}

describe.skipIf(!PEER || !isIsolated)("beside llm-d's picker", () => {
  test.each(Object.entries(SETUPS))(
    "%s",
    async (_, setup) => {
      await using stack = new AsyncDisposableStack();
      const random = seeded("peer");
      const draw = (count) => Math.floor(random() * count);
      const pages = IPS.map(() => page());
      for (const [index, hostname] of IPS.entries()) {
        const routes = {
          "/metrics": () => new Response(pages[index].replace(/^\S+/gm, "# TYPE $& gauge\n$&")),
          "/v1/completions/render": async (request) =>
            Response.json([{ token_ids: (await request.json()).prompt }]),
        };
        stack.use(
          Bun.serve({ hostname, port: PORT, routes, fetch: () => new Response(null, { status: 404 }) }),
        );
      }
      const publishers = new Map(
        (setup.isPrecise ? IPS : []).map((ip) => [
          `${ip}:${PORT}`,
          startLibzmq(`${ip}:${EVENTS_PORT}`, { topic: `kv@${ip}:${PORT}@${MODEL}` }),
        ]),
      );
      const [peer, ours] = await Promise.all([startOrderedPeer(stack, setup), startOurs(stack, setup)]);
      // The peer shows neither its subscriptions nor its scrapes.
      await Bun.sleep(3000);

      // Conversations grow by whole blocks, because the two pickers round a part of one differently.
      const blocks = (count) => Array.from({ length: count * BLOCK }, () => 97 + draw(26));
      const openings = [blocks(6), blocks(12)];
      const prompts = [];
      const open = [];
      const seen = { narrowed: 0, untied: 0 };
      for (let step = 0; step < REQUESTS; step++) {
        if (setup.weights && step % 10 === 0) {
          for (const index of pages.keys()) pages[index] = page(draw(6), draw(8) / 10);
          await Bun.sleep(400);
        }
        const earlier =
          prompts.length > 0 && random() < 0.7 ? prompts[draw(prompts.length)] : openings[draw(2)];
        const tokens = [...earlier, ...blocks(1 + draw(8))];
        prompts.push(tokens);
        const prompt = setup.isPrecise
          ? tokens
          : tokens.map((token) => String.fromCharCode(token).repeat(4)).join("");
        const body = JSON.stringify({ model: MODEL, prompt, stream: true });

        const theirs = await peer(body, `request-${step}`);
        const picked = await ours.pick(body, theirs.address);
        const { candidates, totals } = picked.decision;
        const best = bestOf(candidates.map((address, index) => [address, totals[index]]));
        expect({ step, candidates, best }).toEqual({
          step,
          candidates: theirs.totals.map(([address]) => address).sort(),
          best: bestOf(theirs.totals),
        });
        seen.narrowed += Number(candidates.length < IPS.length);
        seen.untied += Number(best.length === 1);

        open.push({ theirs, picked, tokens });
        while (open.length > draw(10)) {
          const [request] = open.splice(draw(open.length), 1);
          const publisher = publishers.get(request.picked.address);
          const stored = blocksOf(request.tokens, BLOCK);
          await publisher?.send(ENCODINGS.vllm.stored(stored));
          await request.theirs.firstByte();
          request.picked.firstByte();
          await request.theirs.done();
          request.picked.done({ status: 200 });
        }
        // The peer updates its index and its counts in the background.
        await Bun.sleep(60);
      }
      expect(seen.untied).toBeGreaterThan(REQUESTS / 2);
      if (!setup.weights) expect(seen.narrowed).toBeGreaterThan(REQUESTS / 10);
    },
    TIMEOUT_MS,
  );
});

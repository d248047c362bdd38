// llm-d's configurations and headers, through the whole picker.
import { describe, expect, test } from "bun:test";
import { A, B, C, page, pickerOver, tally, times } from "../../../test/harness/picker.ts";
import { loadRouting } from "../config/load.ts";

const idle = () => ({ [A]: page(), [B]: page(), [C]: page() });
const plugin = (type, parameters, name) => ({ type, parameters, name });
const llmD = (plugins, rest = {}) => ({ apiVersion: "llm-d.ai/v1", plugins, ...rest });
/** A chat of about that many tokens. */
const chat = (letter, tokens) => [{ role: "user", content: letter.repeat(4 * tokens) }];
const at = (address) => ({ subset: [address.split(":")[0]] });
const scoresOf = ({ decision }) =>
  Object.fromEntries(decision.votes.map(({ scorer, scores }) => [scorer, scores]));

describe("affinity and token load", () => {
  const config = (parameters) =>
    llmD([
      plugin("approx-prefix-cache-producer"),
      plugin("inflight-load-producer"),
      plugin("prefix-cache-affinity-filter", parameters),
      plugin("token-load-scorer"),
    ]);

  test("a prompt returns to its holder until the wait there is too long, and again after that first token", async () => {
    using picker = await pickerOver(idle(), { config: config({ peakPrefillThroughput: 100 }) });
    await picker.send(chat("a", 8000), {}, at(A));
    await picker.start(chat("b", 1500), {}, at(A));
    expect((await picker.send(chat("a", 8100))).decision.candidates).toEqual([A]);
    const long = await picker.start(chat("c", 1500), {}, at(A));
    expect((await picker.send(chat("a", 8100))).decision.candidates).toEqual([A, B, C]);
    long.firstByte();
    expect((await picker.send(chat("a", 8100))).decision.candidates).toEqual([A]);
  });

  test("a new prompt goes where the fewest uncached tokens wait, however many cached ones do", async () => {
    using picker = await pickerOver({ [A]: page(), [B]: page() }, { config: config() });
    await picker.send(chat("a", 20_000), {}, at(A));
    await picker.start(chat("a", 20_000), {}, at(A));
    await picker.start(chat("b", 500), {}, at(B));
    expect((await picker.send(chat("c", 500))).address).toBe(A);
  });
});

test("a second producer remembers what the first has evicted", async () => {
  const tier = (name, lruCapacityPerServer) => [
    plugin("prefix-cache-scorer", { prefixMatchInfoProducerName: `${name}-cache` }, name),
    plugin("approx-prefix-cache-producer", { autoTune: false, lruCapacityPerServer }, `${name}-cache`),
  ];
  using picker = await pickerOver(
    { [A]: page(), [B]: page() },
    { config: llmD([...tier("gpu", 20), ...tier("cpu", 200)]) },
  );
  for (const letter of "abcd") await picker.send(chat(letter, 1000), {}, at(B));
  const { gpu, cpu } = scoresOf(await picker.send(chat("a", 1000)));
  expect(gpu[1]).toBeLessThan(0.1);
  expect(cpu).toEqual([0, 1]);
});

test("a peer is named as the source only when it holds enough more", async () => {
  const config = llmD([plugin("p2p-source-producer", { minCachedTokenDelta: 1000 }), plugin("queue-scorer")]);
  using picker = await pickerOver({ [A]: page(9), [B]: page() }, { config });
  await picker.send(chat("a", 2000), {}, at(A));
  await picker.send(chat("b", 500), {}, at(A));
  const sourceFor = async (messages) => (await picker.send(messages)).headers["x-kv-cache-source-host-port"];
  expect(await sourceFor(chat("a", 2000))).toBe(A);
  expect(await sourceFor(chat("b", 500))).toBeUndefined();
});

test("a header names the profile, and an unknown one is refused", async () => {
  const roles = ["prefill", "decode"];
  const config = llmD([plugin("header-profile-handler"), ...roles.map((role) => plugin(`${role}-filter`))], {
    schedulingProfiles: roles.map((name) => ({ name, plugins: [{ pluginRef: `${name}-filter` }] })),
  });
  using picker = await pickerOver(
    { [A]: page(), [B]: page() },
    { config, labels: { [A]: { "llm-d.ai/role": "prefill" } } },
  );
  const answers = await Promise.all(
    ["prefill", undefined, "other"].map((name) =>
      picker.send(chat("a", 5), {}, { headers: { "epp-profile": name } }),
    ),
  );
  expect(answers.map(({ address, status }) => address ?? status)).toEqual([A, B, 503]);
});

describe("latency", () => {
  const config = llmD([
    plugin("predicted-latency-producer"),
    plugin("slo-headroom-tier-filter", { epsilonExploreNeg: 0 }),
    plugin("latency-scorer"),
    plugin("latency-slo-admitter"),
  ]);
  async function busyPool() {
    const picker = await pickerOver({ [A]: page(0, 0.5), [B]: page(0, 0.5), [C]: page(0, 0.5) }, { config });
    picker.setPriorities({ batch: -1 });
    // At the assumed 15 tokens a millisecond, the waits are 3, 8 and 110 seconds.
    for (const [pod, letter, tokens] of [
      [A, "a", 30_000],
      [B, "b", 60_000],
      [C, "c", 300_000],
    ])
      await picker.start(chat(letter, tokens), { stream: true }, at(pod));
    return picker;
  }

  test("with no objective the soonest pod wins, and with one the fullest that still meets it", async () => {
    using picker = await busyPool();
    expect((await picker.send(chat("x", 10))).address).toBe(A);
    const picked = await picker.send(chat("y", 10), {}, { headers: { "x-llm-d-slo-ttft-ms": "10000" } });
    expect([picked.address, picked.decision.candidates]).toEqual([B, [A, B]]);
  });

  test("only a sheddable request that would miss its objective everywhere is shed", async () => {
    using picker = await busyPool();
    const status = async (objective, ms) =>
      (
        await picker.send(
          chat("x", 10),
          {},
          { headers: { "x-llm-d-inference-objective": objective, "x-llm-d-slo-ttft-ms": ms } },
        )
      ).status ?? 200;
    expect([
      await status("batch", "50"),
      await status("batch", "9000"),
      await status("batch"),
      await status("other", "50"),
    ]).toEqual([429, 200, 200, 200]);
  });
});

describe("headers", () => {
  test.each([
    ["llm-d.ai/v1", 7],
    ["inference.networking.x-k8s.io/v1alpha1", -1],
  ])(
    "under %s, either name gives a priority, and of both the configuration's own wins",
    async (apiVersion, both) => {
      using picker = await pickerOver(idle(), { config: { apiVersion, plugins: [] } });
      picker.setPriorities({ gold: 7, batch: -1 });
      const [theirs, ours] = [
        { "x-llm-d-inference-objective": "gold" },
        { "x-gateway-inference-objective": "batch" },
      ];
      for (const headers of [theirs, ours, { ...theirs, ...ours }])
        await picker.send(chat("a", 5), {}, { headers });
      expect(picker.decisions().map(({ priority }) => priority)).toEqual([both, -1, 7]);
    },
  );

  test("llm-d's rewrite header is obeyed only where rewrites are trusted", async () => {
    for (const [trust, model] of [
      [[], "asked"],
      [["model-rewrite"], "other"],
    ]) {
      using picker = await pickerOver(idle(), { trust });
      await picker.send(
        chat("a", 5),
        { model: "asked" },
        { headers: { "x-llm-d-model-name-rewrite": "other" } },
      );
      expect(picker.decisions()[0].targetModel).toBe(model);
    }
  });

  test("a flow is named by llm-d's header, or else by an agent's session", async () => {
    using picker = await pickerOver(
      {},
      { config: llmD([plugin("agent-identity")], { featureGates: ["flowControl=true"] }) },
    );
    const session = { "x-claude-code-session-id": "session" };
    for (const headers of [session, { ...session, "x-llm-d-inference-fairness-id": "team" }])
      void picker.start(chat("a", 5), {}, { headers });
    for (const fairness_id of ["session", "team"])
      expect(await picker.metric("llm_d_epp_flow_control_queue_size", { fairness_id })).toBe(1);
  });
});

describe("flow control", () => {
  const policyOf = (config) => loadRouting(config, { engine: "vllm" }).value.flowPolicy;

  test("has llm-d's defaults under its apiVersion, and a band of its own for negative priorities", () => {
    const policy = policyOf(
      llmD([], {
        featureGates: ["flowControl"],
        flowControl: { defaultNegativePriorityBand: { maxRequests: 5 } },
      }),
    );
    expect([
      policy.ttlMs,
      policy.emptyPoolTtlMs,
      policy.bandFor(0).maxRequests,
      policy.bandFor(-1).maxRequests,
    ]).toEqual([60_000, 60_000, 5000, 5]);
    expect(policyOf(llmD([], { featureGates: ["flowControl=false"] }))).toBeUndefined();
  });

  test("a request waits for an empty pool by a TTL of its own", async () => {
    const flowControl = { defaultRequestTTL: "1ms", noEndpointRequestTTL: "1m" };
    using picker = await pickerOver({}, { config: llmD([], { featureGates: ["flowControl"], flowControl }) });
    const waiting = picker.start(chat("a", 5));
    await Bun.sleep(20);
    picker.setEndpoints([A]);
    expect((await waiting).address).toBe(A);
  });

  test("the program that has had the fewest tokens goes first, though it came last", async () => {
    const config = llmD(
      [plugin("program-aware-fairness"), plugin("concurrency-detector", { maxConcurrency: 1 })],
      {
        featureGates: ["flowControl"],
        flowControl: {
          saturationDetector: { pluginRef: "concurrency-detector" },
          defaultPriorityBand: { fairnessPolicyRef: "program-aware-fairness" },
        },
      },
    );
    using picker = await pickerOver({ [A]: page() }, { config });
    const as = (flow) => ({ headers: { "x-llm-d-inference-fairness-id": flow } });
    await picker.send(chat("a", 5000), {}, as("heavy"));
    await picker.send(chat("b", 500), {}, as("light"));
    const running = await picker.start(chat("c", 5));
    const order = [];
    const waiting = ["heavy", "light", "new"].map((flow) =>
      picker.send(chat("d", 5), {}, as(flow)).then(() => order.push(flow)),
    );
    running.done();
    await Promise.all(waiting);
    expect(order.at(-1)).toBe("heavy");
  });

  test("the soft ceiling releases a lower priority on a share of its turns", async () => {
    const type = "soft-reflective-ceiling-policy";
    const { releases } = policyOf(
      llmD([plugin(type)], {
        featureGates: ["flowControl"],
        flowControl: { usageLimitPolicyPluginRef: type },
      }),
    );
    const turns = async (priority, saturation) => tally(await times(8, () => releases(priority, saturation)));
    expect([await turns(1, 0.8), await turns(0, 0.4), await turns(0, 0.8), await turns(1, 1)]).toEqual([
      { true: 8 },
      { true: 8 },
      { true: 2, false: 6 },
      { false: 8 },
    ]);
  });
});

test("the precise producer brings the wire, and an estimating token producer loads no tokenizer", () => {
  const load = (...plugins) => loadRouting(llmD(plugins), { engine: "vllm" });
  const parameters = {
    tokenProcessorConfig: { blockSizeTokens: 64 },
    kvEventsConfig: { podDiscoveryConfig: { socketPort: 6000, replaySocketPort: 6001 } },
  };
  expect(load(plugin("precise-prefix-cache-producer", parameters)).value.settings).toMatchObject({
    index: { blockSize: 64 },
    zmq: { dial: true, ports: [6000], replayPort: 6001 },
  });
  expect(load(plugin("token-producer", { estimate: {} })).value.settings).toEqual({});
  expect(
    load(plugin("prefix-cache-scorer", { prefixMatchInfoProducerName: "precise" })).problems[0].message,
  ).toContain('"precise" names no plugin');
});

import { describe, expect, test } from "bun:test";
import { formatProblem } from "../../core/schema/problem.ts";
import { generatePoolConfig } from "./generate.ts";
import { loadRouting } from "./load.ts";
import { mergeConfig } from "./merge.ts";

const GENERATED = generatePoolConfig({ engine: "vllm", mode: "aggregated", blockSize: 16, refreshMs: 50 });
const load = (config) => loadRouting(config, { engine: "vllm" });
const merge = (override) => mergeConfig(GENERATED, override).value;
const weightsOf = (config) =>
  Object.fromEntries(load(config).value.profiles.main.scorers.map(({ name, weight }) => [name, weight]));
const inProfile = (...plugins) => ({ schedulingProfiles: [{ name: "default", plugins }] });

test("the generated weights sum to 1", () => {
  expect(Object.values(weightsOf(GENERATED)).reduce((sum, weight) => sum + weight)).toBeCloseTo(1);
});

describe("an override", () => {
  test("of one weight leaves the others", () => {
    const merged = merge(inProfile({ pluginRef: "queue-scorer", weight: 0.45 }));
    expect(weightsOf(merged)).toEqual({ ...weightsOf(GENERATED), "queue-scorer": 0.45 });
  });

  test("of one parameter leaves the others, unless it changes the plugin's type", () => {
    const parametersAfter = (plugin) =>
      merge({ plugins: [{ name: "prefix-cache", ...plugin }] }).plugins.find(
        ({ name }) => name === "prefix-cache",
      ).parameters;
    expect(parametersAfter({ parameters: { blockSizeTokens: 64 } })).toEqual({
      blockSizeTokens: 64,
      maxPrefixBlocksToMatch: 65_536,
    });
    expect(parametersAfter({ type: "queue-scorer" })).toBeUndefined();
  });

  test("of one nested parameter leaves its siblings", () => {
    const split = generatePoolConfig({ engine: "vllm", mode: "disaggregated", blockSize: 16, refreshMs: 50 });
    const plugins = [{ name: "disagg-profile-handler", parameters: { profiles: { prefill: "prefill" } } }];
    expect(load(mergeConfig(split, { plugins }).value).value.profiles.main.name).toBe("default");
  });

  test("may give another type to a plugin that it calls by F5's name", () => {
    const { plugins } = merge({ plugins: [{ name: "hcl-picker", type: "random-picker" }] });
    expect(plugins.find(({ name }) => name === "max-score-picker").type).toBe("random-picker");
  });

  test("that deletes a plugin takes it out of the profile too", () => {
    const merged = merge({ plugins: [{ name: "prefix-cache", parameters: { $patch: "delete" } }] });
    expect(JSON.stringify(merged)).not.toContain("prefix-cache");
    expect(Object.keys(weightsOf(merged))).toHaveLength(Object.keys(weightsOf(GENERATED)).length - 1);
  });
});

describe("loading", () => {
  const queue = { type: "queue-scorer" };

  test("without a profile, every scorer takes part with weight 1", () => {
    expect(weightsOf({ plugins: [queue, { name: "mine", type: "in-flight-scorer" }] })).toEqual({
      "queue-scorer": 1,
      mine: 1,
    });
  });

  test("an endpoint's label chooses its series, and a spec replaces or turns off a figure", () => {
    const engineConfigs = [{ name: "vllm", queuedRequestsSpec: 'depth{tier="a"}', kvUsageSpec: "" }];
    const plugins = [{ type: "core-metrics-extractor", parameters: { engineConfigs } }];
    const { seriesFor } = load({ plugins }).value;
    expect(seriesFor({ labels: {} })).toMatchObject({
      waiting: [{ name: "depth", labels: { tier: "a" } }],
      running: [{ name: "vllm:num_requests_running" }],
      kvUsage: [],
    });
    const labels = { "inference.networking.k8s.io/engine-type": "sglang" };
    expect(seriesFor({ labels }).waiting[0].name).toBe("sglang:num_queue_reqs");
  });

  test.each([
    [{ plugins: [queue, queue] }, 'plugins[1]: repeats the name "queue-scorer"'],
    [{ plugins: [{ ...queue, parameters: { depth: 1 } }] }, "plugins[0].parameters.depth: unknown field"],
    [{ plugins: [queue], ...inProfile({ pluginRef: "queue-scorr" }) }, 'did you mean "queue-scorer"?'],
    [{ plugins: ["a", "b"].map((name) => ({ name, type: "max-score-picker" })) }, '"b" is a second picker'],
    [{ plugins: [], schedulingProfiles: [{ name: "a" }, { name: "b" }] }, "only one profile can run"],
  ])("refuses %j", (config, message) => {
    expect(load(config).problems.map(formatProblem)).toEqual([expect.stringContaining(message)]);
  });
});

describe("configurations written for other pickers", () => {
  const types = (...names) => names.map((type) => ({ type }));
  const refs = (...names) => names.map((pluginRef) => ({ pluginRef }));

  test("upstream's v1.4.0, with thresholds and a data layer", () => {
    const { saturation, settings } = load({
      plugins: [
        ...types("queue-scorer", "lora-affinity-scorer", "model-server-protocol-metrics"),
        { type: "metrics-data-source", parameters: { scheme: "https" } },
      ],
      featureGates: ["dataLayer"],
      data: {
        sources: [{ pluginRef: "metrics-data-source", extractors: refs("model-server-protocol-metrics") }],
      },
      saturationDetector: { queueDepthThreshold: 8 },
    }).value;
    expect(saturation(0, [{ load: { waiting: 4 }, loadAt: 0 }])).toBe(0.5);
    expect(settings).toEqual({ scrape: { scheme: "https", path: "/metrics" } });
  });

  test("llm-d's precise scorer brings its tokenizer, block size and listening address", () => {
    const parameters = {
      tokenProcessorConfig: { blockSize: 64, hashSeed: "7" },
      indexerConfig: { tokenizersPoolConfig: { modelName: "org/model" } },
      kvEventsConfig: { zmqEndpoint: "tcp://*:5557", topicFilter: "kv@", concurrency: 2 },
    };
    expect(
      load({ plugins: [{ type: "precise-prefix-cache-scorer", parameters }] }).value.settings,
    ).toMatchObject({
      tokenizer: { name: "org/model" },
      index: { blockSize: 64, speculativeMs: 0 },
      zmq: { dial: false, listen: { port: 5557 }, topic: "kv@" },
    });
  });

  test("upstream's label values have no quotes, and llm-d has an engine label of its own", () => {
    const engineConfigs = [{ name: "triton", kvUsageSpec: "blocks{type=fraction, tier=gpu}" }];
    const { seriesFor } = load({
      plugins: [{ type: "core-metrics-extractor", parameters: { engineConfigs } }],
    }).value;
    expect(seriesFor({ labels: { "llm-d.ai/engine-type": "triton" } }).kvUsage).toEqual([
      { name: "blocks", labels: { type: "fraction", tier: "gpu" } },
    ]);
  });

  test("llm-d's earlier releases: flat stage parameters, and the tokenizer in a profile", () => {
    const { profiles } = load({
      plugins: [
        ...types("tokenizer", "always-disagg-pd-decider"),
        { type: "disagg-headers-handler", parameters: { prefillProfile: "p" } },
        {
          type: "disagg-profile-handler",
          parameters: { prefillProfile: "p", deciderPluginName: "always-disagg-pd-decider" },
        },
      ],
      schedulingProfiles: [{ name: "decode", plugins: refs("tokenizer") }, { name: "p" }],
    }).value;
    expect(profiles).toMatchObject({
      main: { name: "decode" },
      stages: [{ stage: "prefill", profile: { name: "p" } }],
    });
  });

  test("F5's names in an override reach their counterparts", () => {
    const merged = merge({
      plugins: types("hcl-picker", "f5-predictive-load-scorer"),
      ...inProfile({ pluginRef: "f5-prefill-load-scorer", weight: 0.25 }, { pluginRef: "hcl-picker" }),
    });
    expect(weightsOf(merged)).toEqual({ ...weightsOf(GENERATED), "first-token-scorer": 0.25 });
  });

  const handler = (deciders) => ({ type: "disagg-profile-handler", parameters: { deciders } });
  const profiles = (...names) => ({ schedulingProfiles: names.map((name) => ({ name })) });
  test.each([
    [{ plugins: types("predicted-latency-scorer") }, "is not supported; use latency-scorer"],
    [{ plugins: types("lora-afinity-scorer") }, 'did you mean "lora-affinity-scorer"?'],
    [{ plugins: [handler()], ...profiles("default") }, 'needs a profile "decode"'],
    [{ plugins: [handler({ prefill: "x" })], ...profiles("decode", "prefill") }, '"x" names no decider'],
    [
      { plugins: [handler(), ...types("single-profile-handler")], ...profiles("decode") },
      "two profile handlers",
    ],
    [{ plugins: [], saturationDetector: { pluginRef: "x" } }, "names no saturation detector"],
    [
      { plugins: [], saturationDetector: { queueDepthThreshold: 0 } },
      "saturationDetector.queueDepthThreshold",
    ],
    [
      { plugins: [], saturationDetector: { pluginRef: "x", queueDepthThreshold: 1 } },
      "both a pluginRef and thresholds",
    ],
    [
      { plugins: types("tokenizer"), ...inProfile({ pluginRef: "tokenizer", weight: 2 }) },
      "names no filter, scorer",
    ],
    [
      { plugins: [{ type: "disagg-profile-handler", parameters: { deciders: {}, decodeProfile: "d" } }] },
      "both flat",
    ],
    [{ plugins: [], dataLayer: { sources: refs("x") } }, '"x" names no plugin'],
    [{ plugins: [], flowControl: { maxBytes: "1 gig" } }, "flowControl.maxBytes: not a quantity"],
    [{ plugins: [], flowControl: { defaultRequestTTL: "soon" } }, "use a duration"],
    [{ plugins: [], flowControl: { priorityBands: [{}, {}] } }, "repeats the priority 0"],
    [
      { plugins: [], flowControl: { priorityBands: [{ orderingPolicyRef: "x" }] } },
      "names no ordering policy",
    ],
  ])("refuses %j", (config, message) => {
    expect(load(config).problems.map(formatProblem)).toEqual([expect.stringContaining(message)]);
  });
});

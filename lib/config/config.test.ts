import { describe, expect, test } from "bun:test";
import { formatProblem } from "../schema/problem.ts";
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

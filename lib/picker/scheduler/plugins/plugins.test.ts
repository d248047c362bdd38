import { describe, expect, test } from "bun:test";
import { tally } from "../../../../test/harness/picker.ts";
import { PluginSet } from "../../config/plugin-set.ts";

function plugin(type, parameters) {
  const plugins = new PluginSet([{ type, parameters }], { engine: "vllm" });
  expect(plugins.problems).toEqual([]);
  return plugins.named(type, [], "plugin");
}

const pool = (...endpoints) =>
  endpoints.map((endpoint, index) => ({ name: `pod-${index}`, labels: {}, inFlight: 0, ...endpoint }));
const loads = (figure, ...values) =>
  pool(...values.map((value) => ({ load: value === undefined ? undefined : { [figure]: value } })));
const inFlight = (...counts) => pool(...counts.map((count) => ({ inFlight: count, inFlightTokens: count })));
const holding = (promptTokens) => ({
  promptTokens,
  comparedTokens: promptTokens,
  cachedTokens: ({ cached = 0 }) => cached,
});
const REQUEST = { at: 0, model: "sql", headers: {}, prefix: holding(100) };

describe("scorers", () => {
  const slots = (running, waiting) => ({ running, waiting, max: 2 });
  const adapters = [slots(["sql"], []), slots(["a"], []), slots(["a"], ["sql"]), slots(["a", "b"], [])];

  test.each([
    ["queue-scorer", {}, loads("waiting", 2, 4, 10, undefined), [1, 0.75, 0, 0]],
    ["queue-scorer", {}, loads("waiting", 3, 3), [1, 1]],
    ["running-requests-size-scorer", {}, loads("running", 0, 5, 10), [1, 0.5, 0]],
    ["kv-cache-utilization-scorer", {}, loads("kvUsage", 0.25, undefined), [0.75, 0.75]],
    ["load-aware-scorer", { threshold: 10 }, loads("waiting", 0, 5, undefined), [0.5, 0.25, 0.25]],
    ["lora-affinity-scorer", {}, loads("lora", ...adapters), [1, 0.8, 0.6, 0]],
    ["active-request-scorer", {}, inFlight(0, 1, 4), [1, 0.75, 0]],
    ["active-request-scorer", { idleThreshold: 1, maxBusyScore: 0.5 }, inFlight(1, 2, 4), [1, 0.25, 0]],
    ["token-load-scorer", { queueThresholdTokens: 100 }, inFlight(0, 25), [1, 0.75]],
    ["prefix-cache-scorer", {}, pool({ cached: 80 }, {}), [0.8, 0]],
    ["precise-prefix-cache-scorer", {}, pool({}, { cached: 50 }), [0, 0.5]],
    ["f5-prefix-cache-scorer", {}, pool({ cached: 100 }), [1]],
  ])("%s %j", (type, parameters, endpoints, scores) => {
    expect(plugin(type, parameters).score(REQUEST, endpoints)).toEqual(scores);
  });

  test.each([
    ["queue-scorer", "no-metrics"],
    ["running-requests-size-scorer", "no-metrics"],
    ["load-aware-scorer", "no-metrics"],
    ["lora-affinity-scorer", "no-adapters"],
    ["session-affinity-scorer", "no-session"],
    ["precise-prefix-cache-scorer", "no-prompt"],
  ])("%s abstains with %s when it knows nothing", (type, reason) => {
    expect(plugin(type).score({ headers: {} }, pool({}))).toEqual({ abstained: reason });
  });

  test("a session goes back to the endpoint that its token names, also by llm-d's token", () => {
    const { score, picked } = plugin("session-affinity-scorer");
    const endpoints = pool({}, {});
    expect(score({ headers: picked(REQUEST, endpoints[1]) }, endpoints)).toEqual([0, 1]);
    expect(score({ headers: { "x-session-token": btoa("llm/pod-0-rank-0") } }, endpoints)).toEqual([1, 0]);
  });

  test("cold prompts go to the endpoint that took one longest ago, and warm ones are left to others", () => {
    const { score, picked } = plugin("no-hit-lru-scorer");
    const endpoints = pool({}, {}, {});
    expect(score(REQUEST, endpoints)).toEqual([1, 0.5, 0]);
    picked(REQUEST, endpoints[0]);
    expect(score(REQUEST, endpoints)).toEqual([0, 1, 0.5]);
    expect(score(REQUEST, pool({ cached: 1 }, {}))).toEqual([0.5, 0.5]);
  });
});

describe("filters", () => {
  const ROLES = [undefined, "decode", "prefill", "both", "encode", "encode-prefill"];
  const endpoints = pool(...ROLES.map((role) => ({ role, labels: role ? { "llm-d.ai/role": role } : {} })));
  const expression = (operator, values) => ({
    matchExpressions: [{ key: "llm-d.ai/role", operator, values }],
  });

  test.each([
    ["decode-filter", {}, [undefined, "decode", "both"]],
    ["prefill-filter", {}, ["prefill", "both", "encode-prefill"]],
    ["encode-filter", {}, ["encode", "encode-prefill"]],
    ["label-selector-filter", { matchLabels: { "llm-d.ai/role": "both" } }, ["both"]],
    ["label-selector-filter", expression("In", ["both", "decode"]), ["decode", "both"]],
    ["label-selector-filter", expression("NotIn", ROLES.slice(2)), [undefined, "decode"]],
    ["by-label-selector", expression("DoesNotExist"), [undefined]],
    ["by-label", { label: "llm-d.ai/role", validValues: ["both"], allowsNoLabel: true }, [undefined, "both"]],
  ])("%s %j", (type, parameters, kept) => {
    const { filter } = plugin(type, parameters);
    expect(filter(REQUEST, endpoints).map(({ role }) => role)).toEqual(kept);
  });
});

describe("pickers", () => {
  const winners = ({ pick }, totals) => tally(Array.from({ length: 4000 }, () => pick(totals)[0]));

  test("max-score rotates ties, and lists fallbacks best first only when asked", () => {
    expect(winners(plugin("max-score-picker"), [1, 0, 1])).toEqual({ 0: 2000, 2: 2000 });
    expect(plugin("max-score-picker").pick([1, 3, 2])).toEqual([1]);
    expect(plugin("max-score-picker", { maxNumOfEndpoints: 5 }).pick([1, 3, 2])).toEqual([1, 2, 0]);
  });

  // The bounds are over ten standard deviations wide.
  test("random ignores the totals, and weighted-random follows them", () => {
    expect(winners(plugin("random-picker"), [9, 0])[1]).toBeWithin(1650, 2350);
    const weighted = winners(plugin("weighted-random-picker"), [3, 1, 0]);
    expect([weighted[0] + weighted[1], weighted[2]]).toEqual([4000, undefined]);
    expect(weighted[1]).toBeWithin(700, 1300);
    expect(winners(plugin("weighted-random-picker"), [0, 0])[1]).toBeWithin(1650, 2350);
  });
});

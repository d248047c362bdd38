import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { FAULTS, virtualPool } from "../../../test/harness/virtual-pool.ts";
import { seeded } from "../../simulation/simulator/text.ts";

const failures = (results) => results.filter(({ failed }) => failed).length;
const shareOf = (results, pod) => results.filter((result) => result.pod === pod).length / results.length;
const profileOf = (...types) => ({ plugins: types.map((type) => ({ type })) });
const PROFILES = {
  generated: undefined,
  "by metrics": profileOf("utilization-detector", "queue-scorer", "kv-cache-utilization-scorer"),
  "round robin": profileOf("max-score-picker"),
};

describe.each(Object.keys(PROFILES))("under the %s profile", (name) => {
  const config = PROFILES[name];

  describe.each(config ? [400] : [0, 400])("after %d good requests", (warmUp) => {
    test.each(Object.keys(FAULTS))(
      "a pod's %s fails at most 3%, and once healed it has its share",
      (fault) => {
        const { pods, run, wait, ejections } = virtualPool({ config });
        run(warmUp);
        pods[3].fault = fault;
        wait(50);
        expect(failures(run(300))).toBeLessThanOrEqual(9);
        expect(failures(run(1800))).toBeLessThanOrEqual(6);
        expect(new Set(ejections.map(({ pod }) => pod))).toEqual(new Set([3]));
        pods[3].fault = undefined;
        run(720);
        expect(shareOf(run(180), 3)).toBeGreaterThan(0.09);
      },
    );
  });

  describe.each(["streamed", "unseen"])("with %s responses", (responses) => {
    test.each([1, 4, 7])("metrics lost on %d of 8 pods concentrate nothing", (silent) => {
      const { pods, run, ejections } = virtualPool({ config, responses });
      run(300);
      for (const pod of pods.slice(0, silent)) pod.silent = true;
      const results = run(900);
      for (const pod of pods.keys()) expect(shareOf(results, pod)).toBeWithin(0.09, 0.16);
      expect(ejections).toEqual([]);
    });
  });
});

test.each([
  ["whole", "500"],
  ["whole", "hang"],
  ["unseen", "500"],
  ["unseen", "hang"],
])("with %s responses, a pod's %s is found too", (responses, fault) => {
  const { pods, run, ejections } = virtualPool({ responses });
  pods[3].fault = fault;
  expect(failures(run(300))).toBeLessThanOrEqual(responses === "whole" ? 9 : 12);
  expect(ejections.map(({ pod }) => pod)).toEqual([3]);
  pods[3].fault = undefined;
  run(720);
  expect(shareOf(run(180), 3)).toBeGreaterThan(0.09);
});

test.each(["streamed", "whole", "unseen"])(
  "with %s responses, a pod that hangs before its speed is known gets few long prompts",
  (responses) => {
    const { pods, run } = virtualPool({ config: PROFILES["round robin"], responses });
    pods[3].fault = "hang";
    expect(
      failures(run(300, (number) => ({ prompt: `${1000 + number} `.repeat(6000) }))),
    ).toBeLessThanOrEqual(9);
  },
);

describe("before an engine's metrics show a request", () => {
  /** Whether the proxy would have broken it off. It goes to an idle pod, while another answers short ones. */
  function wasStalled({ send, wait }, request) {
    const { inFlight } = send(request);
    for (let waited = 0; waited < request.unseenMs; waited += 100) {
      if (inFlight.isStalled) return true;
      send({ prompt: OTHERS });
      wait(100);
    }
    return false;
  }
  const [OWN, OTHERS] = ["long ".repeat(300_000), "other ".repeat(20_000)];
  function warmPool() {
    const byPrefix = { type: "prefix-cache-scorer", parameters: { maxPrefixTokensToMatch: 1_000_000 } };
    const pool = virtualPool({ size: 2, config: { plugins: [byPrefix] } });
    const { pod } = pool.send({ prompt: OWN });
    expect(pool.send({ prompt: OTHERS }).pod).not.toBe(pod);
    pool.run(600, () => ({ prompt: OTHERS }));
    return pool;
  }

  test("it may tokenize a long prompt that it has cached", () => {
    expect(wasStalled(warmPool(), { prompt: OWN, unseenMs: 3000 })).toBe(false);
  });

  test("a short prompt may wait for that", () => {
    const pool = warmPool();
    pool.send({ prompt: OWN, unseenMs: 3000 });
    expect(wasStalled(pool, { prompt: OWN.slice(0, 2000), unseenMs: 3000 })).toBe(false);
  });

  test("it may fetch media for far longer than any text takes", () => {
    const request = { prompt: OWN.slice(0, 2000), unseenMs: 20_000 };
    const stalled = [true, false].map((hasMedia) => wasStalled(warmPool(), { ...request, hasMedia }));
    expect(stalled).toEqual([false, true]);
  });

  test("a pod that hangs on requests with media gets few of them, and is ejected", () => {
    const { pods, run, ejections } = virtualPool();
    run(400);
    pods[3].fault = "hang";
    expect(failures(run(3600, () => ({ hasMedia: true })))).toBeLessThanOrEqual(9);
    expect(ejections.map(({ pod }) => pod)).toEqual([3]);
  });
});

test.each([
  [2, 1],
  [8, 4],
  [8, 7],
  [100, 3],
])("of %d pods, %d that fail are all ejected", (size, broken) => {
  const { pods, run, endpoints } = virtualPool({ size });
  for (const pod of pods.slice(0, broken)) pod.fault = "500";
  run(600);
  expect(endpoints.map(({ health }) => health.isEjected)).toEqual(pods.map(({ fault }) => Boolean(fault)));
});

test("a pod that fails every other request fails fewer than under round robin", () => {
  const { pods, run } = virtualPool();
  const random = seeded("flaky");
  const results = run(3000, () => void Object.assign(pods[3], { fault: random() < 0.5 ? "500" : undefined }));
  expect(failures(results) / 3000).toBeLessThan(0.03);
});

test("a pod that rejects everything draws no more than its share, and is not ejected", () => {
  const { pods, run, ejections } = virtualPool();
  pods[3].fault = "400";
  expect(failures(run(900)) / 900).toBeLessThan(0.125);
  expect(ejections).toEqual([]);
});

test("under light traffic, few requests are spent on trials", () => {
  const { pods, send, wait } = virtualPool();
  pods[3].fault = "500";
  const results = Array.from({ length: 500 }, () => {
    wait(20_000);
    return send();
  });
  expect(failures(results) / 500).toBeLessThan(0.05);
});

test("a retry goes to another pod each time, and to any when all have failed it", () => {
  const { send, wait, ejections } = virtualPool({ size: 3 });
  const pods = Array.from({ length: 30 }, () => {
    wait(500);
    return send({ prompt: "poison", fault: "500" }).pod;
  });
  expect(new Set(pods.slice(0, 3)).size).toBe(3);
  expect(ejections).toEqual([]);
});

describe.each(["400", "404", "500", "reset"])("requests that end in %s wherever they go", (fault) => {
  test.each([0.02, 0.3, 1])("eject no pod when they are %d of all", (share) => {
    const { run, ejections } = virtualPool();
    const random = seeded("bad");
    run(300);
    run(3000, () => ({ fault: random() < share ? fault : undefined }));
    const after = run(400);
    expect(ejections).toEqual([]);
    for (let pod = 0; pod < 8; pod++) expect(shareOf(after, pod)).toBeGreaterThan(0.08);
  });

  test("eject no pod when their prefix draws them all to one", () => {
    const { run, ejections } = virtualPool();
    const shared = "a long system prompt ".repeat(500);
    run(1, () => ({ prompt: shared }));
    run(3000, (number) => (number % 4 ? {} : { prompt: `${shared}${number}`, fault }));
    expect(ejections).toEqual([]);
  });
});

describe.each(["vllm", "sglang"])("in a disaggregated pool of %s", (engine) => {
  const roles = ["prefill", "prefill", "decode", "decode", "decode"];
  test.each([
    [0, "500"],
    [0, "hang"],
    [3, "500"],
    [3, "hang"],
  ])("pod %d is ejected for its %s, and none of its partners", (broken, fault) => {
    const { pods, run, ejections } = virtualPool({ size: 5, roles, engine });
    run(300);
    pods[broken].fault = fault;
    expect(failures(run(450))).toBeLessThanOrEqual(18);
    expect(ejections.map(({ pod }) => pod)).toEqual([broken]);
    expect(failures(run(900))).toBeLessThanOrEqual(3);
  });
});

test.each([
  ["vllm", false],
  ["sglang", true],
])("when the only prefill pod of %s fails, is it still named: %p", (engine, isNamed) => {
  const { pods, run } = virtualPool({ size: 2, roles: ["prefill", "decode"], engine });
  pods[0].fault = "500";
  run(300);
  expect(run(10).every(({ prefill }) => prefill === 0)).toBe(isNamed);
});

test("through any faults and recoveries every request gets a pod, and every count returns to zero", () => {
  const step = fc.record({
    pod: fc.nat(4),
    fault: fc.constantFrom(undefined, undefined, "400", ...Object.keys(FAULTS)),
    silent: fc.boolean(),
    everywhere: fc.boolean(),
    requests: fc.nat(60),
    pauseMs: fc.constantFrom(0, 0, 3000),
  });
  const pools = fc.record({
    size: fc.integer({ min: 1, max: 5 }),
    responses: fc.constantFrom("streamed", "whole", "unseen"),
    roles: fc.constantFrom(undefined, ["decode", "prefill", "decode", "prefill", "decode"]),
  });
  forAll(
    [pools, fc.array(step, { maxLength: 15, size: "max" })],
    (options, steps) => {
      const { pods, endpoints, run, wait } = virtualPool(options);
      for (const { pod, fault, silent, everywhere, requests, pauseMs } of steps) {
        for (const each of everywhere ? pods : [pods[pod % pods.length]])
          Object.assign(each, { fault, silent });
        expect(run(requests).every(({ pod }) => pod >= 0)).toBe(true);
        wait(pauseMs);
      }
      for (const pod of pods) Object.assign(pod, { fault: undefined, silent: false });
      run(900);
      wait(25_000);
      for (const { inFlight, inFlightTokens, unaccounted, prefill, health } of endpoints) {
        const counts = [inFlight, inFlightTokens, unaccounted, prefill.tokensAt(1e9)];
        expect([counts, health.probation]).toEqual([[0, 0, 0, 0], undefined]);
      }
    },
    40,
  );
});

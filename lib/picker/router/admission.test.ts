import { afterEach, beforeEach, describe, expect, jest, test } from "bun:test";
import { user } from "../../../test/harness/chat.ts";
import { A, B, page, pickerOver, tally, times } from "../../../test/harness/picker.ts";

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const PRIORITIES = { critical: 10, standard: 0, batch: -1 };
const as = (objective, more = {}) => ({ headers: { "x-gateway-inference-objective": objective, ...more } });

describe("shedding", () => {
  async function statusOf(objective, pages, parameters = {}, ageMs = 0) {
    const plugins = [{ type: "utilization-detector", parameters }];
    using picker = await pickerOver(pages, { config: { plugins }, refreshMs: 60_000 });
    picker.setPriorities(PRIORITIES);
    jest.advanceTimersByTime(ageMs);
    return (await picker.send([user("hi")], {}, as(objective))).status ?? 200;
  }

  test.each([
    ["batch", { [A]: page(5) }, {}, 429],
    ["batch", { [A]: page(4) }, {}, 200],
    ["batch", { [A]: page(5) }, { queueDepthThreshold: 6 }, 200],
    ["batch", { [A]: page(0, 0.8) }, {}, 429],
    ["batch", { [A]: page(0, 0.8) }, { kvCacheUtilThreshold: 0.9 }, 200],
    ["batch", { [A]: page(9), [B]: page(0) }, {}, 200],
    ["batch", { [A]: page(10), [B]: page(0) }, {}, 429],
    ["standard", { [A]: page(99) }, {}, 200],
    ["unknown", { [A]: page(99) }, {}, 200],
    ["constructor", { [A]: page(99) }, {}, 200],
    ["batch", {}, {}, 503],
  ])("%s on %j with %j gets %d", async (objective, pages, parameters, status) => {
    expect(await statusOf(objective, pages, parameters)).toBe(status);
  });

  test("a sample counts only until metricsStalenessThreshold, so lost metrics shed nothing", async () => {
    const swamped = { [A]: page(99) };
    expect(await statusOf("batch", swamped, { metricsStalenessThreshold: "2s" }, 1000)).toBe(429);
    expect(await statusOf("batch", swamped, { metricsStalenessThreshold: "500ms" }, 1000)).toBe(200);
  });

  test.each([
    [0, [A]],
    [0.5, []],
  ])("with headroom %d the filter sets aside %j", async (headroom, excluded) => {
    const config = { plugins: [{ type: "utilization-detector", parameters: { headroom } }] };
    using picker = await pickerOver({ [A]: page(6), [B]: page() }, { config });
    const { decision } = await picker.send([user("hi")]);
    expect(decision.excluded.map(({ address }) => address)).toEqual(excluded);
  });

  test("the only pod with metrics does not take everything once it is saturated", async () => {
    using picker = await pickerOver(
      { [A]: page(50), [B]: "" },
      { config: { plugins: [{ type: "utilization-detector" }] } },
    );
    const picks = await times(10, () => picker.start([user("hi")]));
    expect(picks.map(({ address }) => address)).toContain(B);
  });

  test("the probabilistic admitter sheds all, some or none as the pool empties", async () => {
    const pages = { [A]: page() };
    const config = { plugins: [{ type: "probabilistic-admitter", parameters: { k: 1, power: 1 } }] };
    using picker = await pickerOver(pages, { config });
    picker.setPriorities(PRIORITIES);
    const admittedAt = async (kvUsage) => {
      pages[A] = page(0, kvUsage);
      await picker.refresh();
      return Object.keys(
        tally((await times(100, () => picker.send([], {}, as("batch")))).map(({ ok }) => ok)),
      );
    };
    expect(await admittedAt(0)).toEqual(["true"]);
    expect((await admittedAt(0.4)).sort()).toEqual(["false", "true"]);
    expect(await admittedAt(0.8)).toEqual(["false"]);
  });
});

describe("flow control", () => {
  const POLICIES = ["round-robin-fairness-policy", "slo-deadline-ordering-policy", "edf-ordering-policy"];

  /** A pool that takes one request at a time, and already has it. */
  async function busyPool(flowControl = {}, pages = { [A]: page() }) {
    const plugins = [
      { type: "concurrency-detector", parameters: { maxConcurrency: 1 } },
      ...POLICIES.map((type) => ({ type })),
    ];
    const picker = await pickerOver(pages, {
      config: { plugins, featureGates: ["flowControl"], flowControl },
    });
    picker.setPriorities(PRIORITIES);
    let running = picker.report().endpoints.length > 0 ? await picker.start([user("first")]) : undefined;
    const released = [];
    return {
      ...picker,
      async queue(name, request = {}, content = "hi") {
        const result = await picker.start([user(content)], {}, request);
        if (result.ok) {
          released.push(name);
          running = result;
        }
        return result;
      },
      /** Ends each request as it runs, and returns the order in which they did. */
      async drain() {
        while (picker.report().requests.queued > 0) {
          running?.done();
          jest.advanceTimersByTime(1);
          await picker.metrics();
        }
        return released;
      },
    };
  }
  const from = (flow) => ({ headers: { "x-gateway-inference-fairness-id": flow } });

  test("higher bands go first, and sheddable requests wait instead of failing", async () => {
    using pool = await busyPool();
    for (const objective of ["batch", "standard", "critical"]) pool.queue(objective, as(objective));
    jest.advanceTimersByTime(100);
    expect(await pool.metric("inference_extension_flow_control_queue_size")).toBe(3);
    expect(await pool.drain()).toEqual(["critical", "standard", "batch"]);
    expect(await pool.metric("inference_extension_flow_control_queue_bytes")).toBe(0);
  });

  test.each([
    [{}, "a1 a2 a3 b1 b2"],
    [{ fairnessPolicyRef: "round-robin-fairness-policy" }, "a1 b1 a2 b2 a3"],
  ])("two tenants under %j go %s", async (defaultPriorityBand, order) => {
    using pool = await busyPool({ defaultPriorityBand });
    for (const name of ["a1", "a2", "a3", "b1", "b2"]) {
      pool.queue(name, from(name[0]));
      jest.advanceTimersByTime(1);
    }
    expect((await pool.drain()).join(" ")).toBe(order);
  });

  test.each([
    ["fcfs-ordering-policy", "none lax tight"],
    ["edf-ordering-policy", "none lax tight"],
    ["slo-deadline-ordering-policy", "tight lax none"],
  ])("%s orders a flow %s", async (orderingPolicyRef, order) => {
    using pool = await busyPool({
      defaultRequestTTL: "1m",
      priorityBands: [{ priority: 0, orderingPolicyRef }],
    });
    for (const [name, objective] of [["none"], ["lax", "5000"], ["tight", "100"]]) {
      pool.queue(name, { headers: { "x-slo-ttft-ms": objective } });
      jest.advanceTimersByTime(1);
    }
    expect((await pool.drain()).join(" ")).toBe(order);
  });

  test("a health check does not wait", async () => {
    using pool = await busyPool({ maxRequests: 1 });
    pool.queue("fills the queue");
    expect(await pool.pick({ headers: { ":method": "GET" } })).toMatchObject({ address: A });
    expect(await pool.pick({ headers: { ":method": "POST" } })).toMatchObject({ status: 429 });
  });

  test("a request that waits past the TTL gets 503", async () => {
    using pool = await busyPool({ defaultRequestTTL: "2s" });
    const waiting = pool.queue("late");
    jest.advanceTimersByTime(1999);
    expect(pool.report().requests.queued).toBe(1);
    jest.advanceTimersByTime(1);
    expect(await waiting).toMatchObject({
      status: 503,
      message: expect.stringContaining("defaultRequestTTL"),
    });
  });

  test.each([
    [{ maxBytes: "1Ki" }, ["standard"]],
    [{ maxRequests: 1 }, ["standard"]],
    [{ priorityBands: [{ priority: 0, maxBytes: 1024 }] }, ["critical", "standard"]],
  ])("past %j a request gets 429, and none is evicted", async (limits, served) => {
    using pool = await busyPool(limits);
    const large = "x".repeat(600);
    pool.queue("standard", {}, large);
    expect(await pool.queue("refused", {}, large)).toMatchObject({ status: 429 });
    pool.queue("critical", as("critical"), large);
    expect(await pool.drain()).toEqual(served);
  });

  test("a cancelled request leaves the queue, and closing refuses the rest", async () => {
    const pool = await busyPool();
    const cancel = new AbortController();
    const [first, second] = [pool.queue("first", { signal: cancel.signal }), pool.queue("second")];
    cancel.abort();
    expect(await first).toMatchObject({ ok: false });
    expect(pool.report().requests.queued).toBe(1);
    pool.close();
    expect(await second).toMatchObject({ status: 503 });
    expect(await pool.queue("third")).toMatchObject({ status: 503 });
  });

  test("an empty pool is waited for only if a TTL bounds the wait", async () => {
    using unbounded = await busyPool({}, {});
    expect(await unbounded.queue("now")).toMatchObject({ status: 503 });

    using pool = await busyPool({ defaultRequestTTL: "1m" }, {});
    pool.queue("scaled from zero");
    jest.advanceTimersByTime(1000);
    pool.setEndpoints([A]);
    expect(await pool.drain()).toEqual(["scaled from zero"]);
  });
});

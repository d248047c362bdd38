import { afterEach, beforeEach, expect, jest, mock, test } from "bun:test";
import { text, user } from "../../../test/harness/chat.ts";
import { A, B, C, D, page, pickerOver, times } from "../../../test/harness/picker.ts";
import { SILENT } from "../../core/log.ts";
import { createPicker } from "../../index.ts";

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const prefixScores = ({ decision }) => decision.votes.find(({ scorer }) => scorer === "prefix-cache").scores;
const tally = (picks) =>
  [...Map.groupBy(picks, ({ address }) => address).values()].map(({ length }) => length);

test("a conversation stays on its pod, even one that is a little busier", async () => {
  const pages = { [A]: page(), [B]: page(), [C]: page() };
  const { send, refresh } = await pickerOver(pages);
  await send([user("someone else")]);
  const messages = [user(text("opening"))];
  const { address } = await send(messages);
  pages[address] = page(1, 0.3);
  await refresh();
  for (const turn of ["two", "three", "four"]) {
    messages.push(user(text(turn, 20)));
    expect((await send(messages)).address).toBe(address);
  }
});

test("a swamped pod loses even the conversations that it holds, and the decision says why", async () => {
  const pages = { [A]: page(), [B]: page() };
  const { send, start, refresh } = await pickerOver(pages);
  const { address: busy } = await send([user(text("held"))]);
  pages[busy] = page(40, 0.97);
  await refresh();
  for (const { address, decision } of await times(10, () => start([user(text("held"))]))) {
    expect(address).not.toBe(busy);
    expect(decision.votes[0].scores[decision.candidates.indexOf(busy)]).toBeLessThan(1);
  }
});

test("when every pod is swamped, the least swamped is picked", async () => {
  const { send } = await pickerOver({ [A]: page(90, 1), [B]: page(40, 1) });
  expect((await send([user("hi")])).address).toBe(B);
});

test("a burst spreads before any scrape shows it", async () => {
  const { start } = await pickerOver({ [A]: page(), [B]: page(), [C]: page(), [D]: page() });
  expect(tally(await times(100, (index) => start([user(text(String(index)))])))).toEqual([25, 25, 25, 25]);
});

test("one hot prompt does not draw a burst to one pod", async () => {
  const { start } = await pickerOver({ [A]: page(), [B]: page(), [C]: page(), [D]: page() });
  expect(tally(await times(100, () => start([user(text("hot"))])))).toEqual([25, 25, 25, 25]);
});

test("models and cache salts do not share prefixes", async () => {
  const { send } = await pickerOver({ [A]: page() });
  const scoreOf = async (fields) => prefixScores(await send([user(text("same"))], fields));
  expect(await scoreOf({ model: "a" })).toEqual([0]);
  expect(await scoreOf({ model: "b" })).toEqual([0]);
  expect(await scoreOf({ model: "a", cache_salt: "tenant" })).toEqual([0]);
  expect(await scoreOf({ model: "a" })).toEqual([1]);
});

test("forgets what the pod's own cache is too small to hold", async () => {
  const small = `${page()}vllm:cache_config_info{block_size="16",num_gpu_blocks="20"} 1`;
  for (const [metrics, remembered] of [
    [page(), 1],
    [small, 0],
  ]) {
    const { send } = await pickerOver({ [A]: metrics });
    for (const seed of ["first", "second", "third"]) await send([user(text(seed))]);
    expect(prefixScores(await send([user(text("first"))]))).toEqual([remembered]);
  }
});

test("a pod that stays keeps its prefixes, and a new pod at the same address starts cold", async () => {
  const { send, setEndpoints } = await pickerOver({ [A]: page() });
  const scoreAs = async (name) => {
    setEndpoints([{ name, address: A }]);
    return prefixScores(await send([user(text("same"))]));
  };
  expect([await scoreAs("old"), await scoreAs("old"), await scoreAs("new")]).toEqual([[0], [1], [0]]);
});

test("a pod that falls silent is taken to be as busy as its peers, and is logged once", async () => {
  const pages = { [A]: page(), [B]: page(5, 0.5) };
  const logger = { ...SILENT, warn: mock(), info: mock() };
  const { send, start, refresh, metric } = await pickerOver(pages, { logger });
  delete pages[A];
  for (let second = 0; second < 3; second++) {
    jest.advanceTimersByTime(1000);
    await refresh();
  }
  expect(tally(await times(10, (index) => start([user(`hi ${index}`)])))).toEqual([5, 5]);
  expect(await metric("epp_endpoint_metrics_up", { model_server_pod: A })).toBe(0);
  expect(await metric("epp_scrape_errors_total", { reason: "unreachable" })).toBeGreaterThan(1);
  expect(logger.warn).toHaveBeenCalledTimes(1);

  pages[A] = page();
  await refresh();
  expect((await send([user("bye")])).address).toBe(A);
  expect(logger.info).toHaveBeenCalledTimes(1);
});

test("with the wrong engine it still routes, and says that it is blind", async () => {
  const { send, metric } = await pickerOver({ [A]: page() }, { engine: "sglang" });
  const { decision } = await send([user("hi")]);
  expect(decision.votes.find(({ scorer }) => scorer === "queue-scorer").abstained).toBe("no-metrics");
  expect(await metric("epp_scorer_abstentions_total", { scorer: "queue-scorer" })).toBe(1);
  expect(await metric("epp_scrape_errors_total", { reason: "no-series" })).toBeGreaterThan(0);
});

test("done counts once, however often it is called", async () => {
  const { start, metric } = await pickerOver({ [A]: page() });
  const [first] = await times(2, () => start([user("hi")]));
  first.done();
  first.done();
  expect(await metric("epp_endpoint_in_flight_requests")).toBe(1);
});

test("an outcome with figures that are no numbers still ends the request", async () => {
  const { start, metric } = await pickerOver({ [A]: page() });
  const [first, second] = await times(2, () => start([user("hi")]));
  first.done({ responseBytes: Number.NaN, usage: { inputTokens: null, outputTokens: 0 } });
  second.done({ usage: null });
  expect(await metric("epp_endpoint_in_flight_requests")).toBe(0);
});

test("refuses a malformed body with 400, and anything in an empty pool with 503", async () => {
  const { pick, metric } = await pickerOver({});
  expect(await pick({ body: "{" })).toMatchObject({ ok: false, status: 400 });
  expect(await pick({})).toMatchObject({ ok: false, status: 503 });
  expect(await metric("inference_objective_request_error_total")).toBe(2);
});

test("clients cannot create label values without bound", async () => {
  const { send, metric } = await pickerOver({ [A]: page() });
  await times(150, (index) => send([], { model: `model-${index}` }));
  expect(await metric("inference_objective_request_total", { model_name: "other" })).toBe(50);
});

test("names that would be written alike do not repeat a series", async () => {
  const { send, metric } = await pickerOver({ [A]: page() });
  for (const model of ["\ud800", "\ud801"]) await send([], { model });
  expect(await metric("inference_objective_request_total", { model_name: "other" })).toBe(2);
});

test.each([
  [{ engine: "vlm" }, 'did you mean "vllm"?'],
  [{ endpoints: ["127.0.0.1"] }, "use IP:PORT"],
  [{ refreshMs: 0 }, "refreshMs must be at least 1"],
  [{ config: { plugins: [{ type: "queue-scorrer" }] } }, 'did you mean "queue-scorer"?'],
])("refuses the options %j", (options, message) => expect(() => createPicker(options)).toThrow(message));

test("a large request that is given up while it is read counts as cancelled, not as too large", async () => {
  using picker = await pickerOver({ [A]: page() });
  const leaving = new AbortController();
  const { signal } = leaving;
  const picking = picker.start(
    [user("long ".repeat(100_000))],
    {},
    { signal, reserve: () => !signal.aborted },
  );
  leaving.abort();
  expect((await picking).message).toContain("cancelled");
});

import { afterAll, expect, test } from "bun:test";
import { text, user } from "../../../test/harness/chat.ts";
import { A, B, page, pickerOver, times } from "../../../test/harness/picker.ts";
import { DECISIONS_KEPT, decisionList, decisionReport, pickerReport } from "../report/report.ts";
import { apiRoutes } from "./http-api.ts";

const servers = [];
afterAll(() => Promise.all(servers.map((server) => server.stop(true))));

function apiOf(picker) {
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes: apiRoutes(picker, () => "standby"),
    fetch: () => new Response(null, { status: 404 }),
  });
  servers.push(server);
  return (path, init = {}) => fetch(new URL(path, server.url), { proxy: false, ...init });
}
const withId = (id) => ({ headers: { "x-request-id": id } });

test("the state gives each endpoint's share, hits, load and trouble", async () => {
  using picker = await pickerOver({ [A]: page(2, 0.25), [B]: "other_series 1\n" });
  await picker.send([user(text("same"))]);
  await picker.start([user(text("same"))]);
  const state = pickerReport.parse(await (await apiOf(picker)("/api/v1/state")).json());
  expect(state).toMatchObject({
    role: "standby",
    requests: { routed: 2, inFlight: 1 },
    prefix: { level: "bytes" },
  });
  expect(state.prefix.cachedTokens).toBe(state.prefix.promptTokens / 2);
  expect(state.endpoints).toMatchObject([
    { address: A, share: 1, inFlight: 1, waiting: 2, kvUsage: 0.25 },
    { address: B, share: 0, scrape: { trouble: { reason: "no-series" } } },
  ]);
});

test("a decision is found by its request id, with every score, and a refusal with its cause", async () => {
  using picker = await pickerOver({ [A]: page(), [B]: page(3) });
  const get = apiOf(picker);
  await picker.send([user("hi")], { model: "m" }, withId("a/b c"));
  await picker.pick({ body: "{", ...withId("bad") });

  const { runs } = decisionReport.parse(await (await get("/api/v1/decisions/a%2Fb%20c")).json());
  expect(runs).toMatchObject([{ profile: "default", winner: A, candidates: [A, B] }]);
  expect(runs[0].votes.find(({ scorer }) => scorer === "queue-scorer").scores).toEqual([1, 0]);
  const { decisions } = decisionList.parse(await (await get("/api/v1/decisions?limit=1")).json());
  expect(decisions).toMatchObject([{ id: "bad", refused: { status: 400 } }]);
  expect((await get("/api/v1/decisions/unknown")).status).toBe(404);
  expect((await get("/api/v1/decisions?limit=x")).status).toBe(400);
  expect((await get("/api/v1/state", { method: "POST" })).status).toBe(404);
});

test("only the latest decisions are kept", async () => {
  using picker = await pickerOver({ [A]: page() });
  await times(DECISIONS_KEPT + 5, (index) => picker.send([], {}, withId(`r${index}`)));
  const ids = picker.decisions().map(({ id }) => id);
  expect([ids.length, ids[0], ids.at(-1)]).toEqual([DECISIONS_KEPT, `r${DECISIONS_KEPT + 4}`, "r5"]);
  expect(picker.decision("r4")).toBeUndefined();
});

test("no prompt, salt or credential reaches the API, the metrics or the log", async () => {
  const lines = [];
  const keep = (...line) => lines.push(JSON.stringify(line));
  const logger = { debug: keep, info: keep, warn: keep, error: keep };
  using picker = await pickerOver({ [A]: page() }, { logger });
  await picker.send([user("private")], { cache_salt: "private" }, { headers: { authorization: "private" } });
  await picker.pick({ body: '{"prompt": "private' });
  const get = apiOf(picker);
  for (const path of ["/metrics", "/api/v1/state", "/api/v1/decisions"])
    lines.push(await (await get(path)).text());
  expect(lines).toHaveLength(5);
  expect(lines.join()).not.toContain("private");
});

test("every series on upstream's dashboard is exported, and time to first token", async () => {
  using picker = await pickerOver({ [A]: page(1, 0.5) });
  const picked = await picker.start([user("hi")], { model: "m", stream: true });
  picked.firstByte();
  picked.done({
    status: 500,
    responseBytes: 70,
    usage: { inputTokens: 11, outputTokens: 22, cachedTokens: 3 },
  });
  const expected = {
    inference_objective_request_total: 1,
    inference_objective_request_error_total: 1,
    inference_objective_request_duration_seconds_count: 1,
    inference_objective_request_ttft_seconds_count: 1,
    inference_objective_request_sizes_count: 1,
    inference_objective_response_sizes_sum: 70,
    inference_objective_input_tokens_sum: 11,
    inference_objective_output_tokens_sum: 22,
    inference_objective_prompt_cached_tokens_sum: 3,
    inference_objective_running_requests: 0,
    inference_pool_average_kv_cache_utilization: 0.5,
    inference_pool_average_queue_size: 1,
    inference_pool_per_pod_queue_size: 1,
  };
  for (const [name, value] of Object.entries(expected))
    expect([name, await picker.metric(name)]).toEqual([name, value]);
});

test("an embedder's scorer is one function, and has its say in the decision", async () => {
  const preferB = (_, endpoints) => endpoints.map(({ address }) => Number(address === B));
  using picker = await pickerOver({ [A]: page(), [B]: page() }, { scorers: { preferB } });
  const { address, decision } = await picker.send([user("hi")]);
  expect([address, decision.votes.at(-1)]).toEqual([B, { scorer: "preferB", weight: 1, scores: [0, 1] }]);
});

import { describe, expect, test } from "bun:test";
import { text, user } from "../../../test/harness/chat.ts";
import { A, B, C, D, page, pickerOver } from "../../../test/harness/picker.ts";
import { workerIdOf } from "../engines/worker-id.ts";

const PAGES = { [A]: page(), [B]: page() };
const roles = (key) => ({ [A]: { [key]: "decode" }, [B]: { [key]: "prefill" } });
const split = (engine, labels = roles("llm-d.ai/role"), pages = PAGES) =>
  pickerOver(pages, { engine, mode: "disaggregated", labels });
const PROMPT = [user(text("a long prompt"))];

describe("disaggregated mode", () => {
  test("vLLM: names the prefill pod, until the decode pod holds the prompt", async () => {
    using picker = await split("vllm");
    const first = await picker.send(PROMPT);
    expect(first).toMatchObject({ address: A, headers: { "x-prefiller-host-port": B }, body: undefined });
    expect((await picker.send(PROMPT)).headers).toEqual({});
    expect(picker.decisions().map(({ runs }) => runs.map(({ winner }) => winner))).toEqual([[A], [A, B]]);
  });

  test("SGLang: always names it, since its decode servers cannot prefill", async () => {
    using picker = await split("sglang");
    await picker.send(PROMPT);
    expect((await picker.send(PROMPT)).headers).toEqual({ "x-prefiller-host-port": B });
  });

  test("Dynamo: names both workers in old and new headers and in the body", async () => {
    using picker = await split("dynamo", roles("nvidia.com/dynamo-component-type"));
    const [decode, prefill] = [A, B].map((name) => String(workerIdOf(name)));
    const { headers, body } = await picker.send(PROMPT);
    expect(headers).toEqual({
      "x-dynamo-routing-mode": "disaggregated",
      "x-dynamo-worker-instance-id": decode,
      "x-worker-instance-id": decode,
      "x-dynamo-prefill-instance-id": prefill,
      "x-prefill-instance-id": prefill,
    });
    expect(String(body)).toEndWith(`"nvext":{"decode_worker_id":${decode},"prefill_worker_id":${prefill}}}`);
    expect((await picker.send(PROMPT)).headers["x-dynamo-routing-mode"]).toBe("aggregated");
  });

  test("the prefill pod is busy only until the response begins", async () => {
    using picker = await split("vllm");
    const inFlight = () => picker.report().endpoints.map((endpoint) => endpoint.inFlight);
    const picked = await picker.start(PROMPT);
    expect(inFlight()).toEqual([1, 1]);
    picked.firstByte();
    expect(inFlight()).toEqual([1, 0]);
    picked.done();
    expect(inFlight()).toEqual([0, 0]);
  });

  test("ties take turns in each profile, though they share a picker", async () => {
    const prefill = { "llm-d.ai/role": "prefill" };
    using picker = await split(
      "sglang",
      { [C]: prefill, [D]: prefill },
      { ...PAGES, [C]: page(), [D]: page() },
    );
    const picks = [await picker.send([user("one")]), await picker.send([user("two")])];
    expect(picks.map(({ address, headers }) => [address, headers["x-prefiller-host-port"]])).toEqual([
      [A, C],
      [B, D],
    ]);
  });

  test("with no prefill pod the decode pod does both; with no decode pod there is a 503", async () => {
    using decodeOnly = await split("vllm", {}, { [C]: page() });
    expect(await decodeOnly.send(PROMPT)).toMatchObject({ address: C, headers: {} });
    using prefillOnly = await split("vllm", roles("llm-d.ai/role"), { [B]: page() });
    expect(await prefillOnly.send(PROMPT)).toMatchObject({ status: 503 });
  });
});

test("a client cannot choose its Dynamo worker in the body, and keeps its other extensions", async () => {
  using picker = await pickerOver({ [A]: page() }, { engine: "dynamo" });
  const nvext = { backend_instance_id: 7, prefill_worker_id: 8, decode_worker_id: 9, ignore_eos: true };
  const { body } = await picker.send(PROMPT, { nvext });
  expect(String(body)).toEndWith(`"nvext":{"ignore_eos":true,"decode_worker_id":${workerIdOf(A)}}}`);
});

describe("a rewrite", () => {
  const rewrites = [{ name: "alias", rules: [{ models: ["chat"], targets: [{ model: "llama" }] }] }];
  const byHeader = { "x-gateway-model-name-rewrite": "from-header" };

  test.each([
    ["chat", {}, "llama"],
    ["chat", byHeader, "llama"],
    ["other", byHeader, "from-header"],
    ["other", {}, undefined],
  ])("of %s with %j gives %s, and changes no other byte", async (model, headers, target) => {
    using picker = await pickerOver(PAGES, { trust: ["model-rewrite"] });
    picker.setRewrites(rewrites);
    const body = (name) => `{ "seed": 18446744073709551615, "model":"${name}", "prompt": "hi" }`;
    const picked = await picker.pick({ body: body(model), headers });
    expect(picked.body?.toString()).toBe(target && body(target));
    const labels = { model_name: model, target_model_name: target ?? model };
    expect(await picker.metric("inference_objective_request_total", labels)).toBe(1);
  });
});

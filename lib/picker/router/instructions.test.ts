import { describe, expect, onTestFinished, test } from "bun:test";
import { text, user } from "../../../test/harness/chat.ts";
import { A, B, C, D, page, pickerOver } from "../../../test/harness/picker.ts";
import { startEngine } from "../../../test/harness/scripted-engine.ts";
import { workerIdOf } from "../engines/worker-id.ts";
import { createPicker } from "./picker.ts";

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

test("a number in nvext keeps its digits, and an nvext that is no object is replaced", async () => {
  using picker = await pickerOver({ [A]: page() }, { engine: "dynamo" });
  const sent = async (nvext) => String((await picker.pick({ body: `{"prompt":"a","nvext":${nvext}}` })).body);
  const worker = `"decode_worker_id":${workerIdOf(A)}`;
  expect(await sent(' {"a":[9007199254740993,1.0],"dp_rank":1}')).toEndWith(
    `{"a":[9007199254740993,1.0],${worker}}}`,
  );
  expect(await sent('[{"a":1}]')).toEndWith(`"nvext":{${worker}}}`);
});

describe("ranks behind one port", () => {
  const RANK = "x-data-parallel-rank";
  const ranks = (series, ...numbers) => numbers.map((rank) => `${series}="${rank}"} 0\n`).join("");
  const vllm = (...numbers) => ranks("vllm:num_requests_running{engine", ...numbers);
  async function ranksOf(picker, ...seeds) {
    const picks = [];
    for (const seed of seeds) picks.push(await picker.send([user(text(seed))]));
    return picks.map(({ headers }) => headers[RANK]);
  }

  test("vLLM is told the rank's place among those of its node", async () => {
    using picker = await pickerOver({ [A]: vllm(5, 4) });
    expect(await ranksOf(picker, "a", "b", "b", "a")).toEqual(["0", "1", "1", "0"]);
    expect(picker.decisions().map(({ rank }) => rank)).toEqual([4, 5, 5, 4]);
    expect((await picker.pick({})).headers).toEqual({});
  });

  test("a stored response is continued on the rank that made it", async () => {
    using picker = await pickerOver({ [A]: vllm(0, 1) });
    for (const id of "ab") (await picker.pick({ body: `{"input":"${id}"}` })).done({ responseId: id });
    const next = (id) => picker.pick({ body: `{"input":"on","previous_response_id":"${id}"}` });
    expect([(await next("b")).headers[RANK], (await next("a")).headers[RANK]]).toEqual(["1", "0"]);
  });

  test.each([
    [[0, 1], "0"],
    [[0, 1, 2], undefined],
  ])("with a prefill pod of two ranks and a decode pod of %j, the header is %s", async (decode, header) => {
    using picker = await split("vllm", undefined, { [A]: vllm(...decode), [B]: vllm(0, 1) });
    expect(await ranksOf(picker, "a")).toEqual([header]);
  });

  test.each([
    [{ dp_size: 3 }, ["0", "1", "2"]],
    [{ dp_size: 1, attn_dp_size: 2 }, ["0", "1", "0"]],
    [{}, [undefined, undefined, undefined]],
  ])("SGLang, whose metrics leave out other nodes' ranks, says %j and gets %j", async (info, headers) => {
    const metrics = ranks("sglang:num_running_reqs{dp_rank", 0, 1);
    const pages = { "/metrics": () => new Response(metrics), "/server_info": () => Response.json(info) };
    await using engine = startEngine({ pages });
    const picker = createPicker({ engine: "sglang", endpoints: [engine.address] });
    onTestFinished(() => picker.close());
    await picker.refresh();
    await picker.refresh();
    const send = (messages) => picker.pick({ body: JSON.stringify({ messages }) });
    expect(await ranksOf({ send }, "a", "b", "c")).toEqual(headers);
  });
});

test("SGLang's adapters have a cache each, by either of their spellings", async () => {
  using picker = await pickerOver({ [A]: page() }, { engine: "sglang" });
  const isCached = async (fields) => {
    await picker.send(PROMPT, fields);
    return picker.decisions()[0].prefix.cachedTokens > 0;
  };
  expect(await isCached({ model: "base" })).toBe(false);
  expect(await isCached({ model: "base", lora_path: "sql" })).toBe(false);
  expect(await isCached({ model: "base:sql" })).toBe(true);
});

test("a conversation about an image keeps its pod against a queue, however few its words", async () => {
  using picker = await pickerOver(PAGES);
  const image = { type: "image_url", image_url: { url: `data:image/png;base64,${"A".repeat(9000)}` } };
  const messages = [user([image, { type: "text", text: "What is it?" }])];
  const { address } = await picker.send(messages);
  for (let other = 0; other < 2; other++)
    await picker.pick({ body: JSON.stringify({ prompt: text(`other ${other}`, 200) }), subset: [address] });
  for (const words of ["Why?", "And?"]) {
    messages.push({ role: "assistant", content: "A cat." }, user(words));
    expect((await picker.send(messages)).address).toBe(address);
  }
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

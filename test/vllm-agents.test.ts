// Agents' conversations through the compiled picker, on real vLLM: two servers, and two ranks behind one port.
import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { startProxy, startServe, startShim, sumSeries } from "./harness/binary.ts";
import { text } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { startNginx } from "./harness/nginx.ts";
import { eventually } from "./harness/process.ts";
import { modelFolder, publishedTemplate } from "./harness/renderer.ts";
import { canRunVllm, START_MS, startVllm, TINY_LLAMA } from "./harness/vllm.ts";

setDefaultTimeout(2 * START_MS);

const [CHATS, TURNS] = [6, 9];
const TOOL = { name: "read", description: "Reads a file." };
const SCHEMA = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };

/** Each API's request for a task, and the tool calls and results that have followed it. */
const APIS = {
  "chat/completions": (system, task, steps) => ({
    max_tokens: 2,
    tools: [{ type: "function", function: { ...TOOL, parameters: SCHEMA } }],
    messages: [
      { role: "system", content: system },
      { role: "user", content: task },
      ...steps.flatMap(({ id, input, output }) => [
        {
          role: "assistant",
          content: null,
          tool_calls: [
            { id, type: "function", function: { name: TOOL.name, arguments: JSON.stringify(input) } },
          ],
        },
        { role: "tool", tool_call_id: id, content: output },
      ]),
    ],
  }),
  responses: (instructions, task, steps) => ({
    max_output_tokens: 2,
    store: false,
    instructions,
    tools: [{ type: "function", ...TOOL, parameters: SCHEMA, strict: false }],
    input: [
      { type: "message", role: "user", content: [{ type: "input_text", text: task }] },
      ...steps.flatMap(({ id, input, output }) => [
        { type: "function_call", call_id: id, name: TOOL.name, arguments: JSON.stringify(input) },
        { type: "function_call_output", call_id: id, output },
      ]),
    ],
  }),
  messages: (system, task, steps) => ({
    max_tokens: 2,
    system: [
      { type: "text", text: `x-anthropic-billing-header: cch=${crypto.randomUUID()};` },
      { type: "text", text: system, cache_control: { type: "ephemeral" } },
    ],
    tools: [{ ...TOOL, input_schema: SCHEMA }],
    messages: [
      { role: "user", content: [{ type: "text", text: task }] },
      ...steps.flatMap(({ id, input, output }) => [
        { role: "assistant", content: [{ type: "tool_use", id, name: TOOL.name, input }] },
        { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: output }] },
      ]),
    ],
  }),
};

const SETUPS = {
  "two servers": [0, 1].map((each) => ({
    port: 8000 + each,
    events: { endpoint: `tcp://*:${5557 + each}` },
  })),
  "two ranks behind one port": [
    {
      port: 8000,
      events: { endpoint: "tcp://*:5557", replay_endpoint: "tcp://*:5657" },
      flags: ["--data-parallel-size", "2", "--api-server-count", "1"],
    },
  ],
};

describe.skipIf(!canRunVllm).each(Object.entries(SETUPS))("real vLLM, as %s", (setup, servers) => {
  const stack = new AsyncDisposableStack();
  const addresses = servers.map(({ port }) => `127.0.0.1:${port}`);
  let model;

  beforeAll(async () => {
    const config = { ...TINY_LLAMA, vocab_size: 49_152, eos_token_id: 2 };
    model = modelFolder(publishedTemplate("qwen3_instruct_2507"), { tokenizer: "smollm2", config });
    const tools = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"];
    await Promise.all(
      servers.map(({ flags = [], ...server }) =>
        startVllm(stack, model, { ...server, flags: [...flags, ...tools] }),
      ),
    );
  }, 2 * START_MS);
  afterAll(() => stack.disposeAsync());

  /** The block size is left at 16, which is wrong, where events can show the right one. */
  async function startGateway(own, hasEvents) {
    const endpoints = addresses.map((address) => (hasEvents ? address : `${address}?events-port=1`));
    const blockSize = hasEvents ? [] : ["--block-size", "32"];
    const picker = await startServe([
      "--endpoints",
      endpoints.join(),
      "--tokenizer-path",
      model,
      ...blockSize,
    ]);
    own.defer(picker.stop);
    const envoy = await startEnvoy(picker.extProc);
    own.defer(envoy.stop);
    const read = async (path) => (await fetch(`http://${picker.http}${path}`)).json();
    await eventually(async () => {
      const { tokenizer, endpoints } = await read(API_PATHS.state);
      expect(tokenizer.state).toBe("ready");
      if (hasEvents)
        expect(endpoints.map(({ events }) => events.trouble ?? events.state)).not.toContain("connecting");
    });
    return { url: envoy.url, picker, read };
  }

  async function send(url, path, body, headers = {}) {
    const init = body && { method: "POST", body: JSON.stringify({ model: "tiny", ...body }) };
    const response = await fetch(`${url}/v1/${path}`, {
      ...init,
      headers: { "content-type": "application/json", ...headers },
    });
    const answer = await response.text();
    if (!response.ok) throw new Error(`${path}: ${response.status} ${answer}`);
    return answer;
  }

  /** The engines' own counts: the prompt tokens of each of the two caches, and the hits of both. */
  async function counted() {
    const pages = await Promise.all(
      addresses.map(async (address) => (await fetch(`http://${address}/metrics`)).text()),
    );
    const each = (name) =>
      pages.flatMap((page) => [0, 1].flatMap((engine) => sumSeries(page, name, { engine }) ?? []));
    const [hits, queries] = [each("vllm:prefix_cache_hits_total"), each("vllm:prefix_cache_queries_total")];
    return { queries, hits: hits[0] + hits[1] };
  }

  /** Resolves to what `play` added to the engines' counts. */
  async function counting(play) {
    const before = await counted();
    const result = await play();
    const after = await counted();
    const queries = after.queries.map((count, cache) => count - before.queries[cache]);
    return { result, queries, hitRate: (after.hits - before.hits) / (queries[0] + queries[1]) };
  }

  /** vLLM 0.32 ignores the rank's header in the Responses API, and no router can then keep a cache. */
  async function canSteer(path) {
    if (servers.length > 1 || path !== "responses") return true;
    const ask = () =>
      send(
        `http://${addresses[0]}`,
        path,
        { input: "hi", max_output_tokens: 2 },
        { "x-data-parallel-rank": "1" },
      );
    const { queries } = await counting(() => Promise.all([ask(), ask(), ask(), ask()]));
    return queries[0] === 0;
  }

  test.each([true, false])(
    "agents keep their cache, and its hits are foreseen, with events %p",
    async (hasEvents) => {
      await using own = new AsyncDisposableStack();
      const { url, read } = await startGateway(own, hasEvents);
      for (const [path, requestFor] of Object.entries(APIS)) {
        if (!(await canSteer(path))) continue;
        async function converse(_, chat) {
          const seed = `${path} ${hasEvents} ${chat}`;
          const [steps, decisions] = [[], []];
          for (let turn = 0; turn < TURNS; turn++) {
            const id = crypto.randomUUID();
            const body = {
              ...requestFor(text(`rules ${seed}`, 100), text(`task ${seed}`, 30), steps),
              stream: true,
            };
            await send(url, path, body, { "x-request-id": id });
            decisions.push(await read(`${API_PATHS.decisions}/${id}`));
            steps.push({
              id: `call_${turn}`,
              input: { path: `${turn}.md` },
              output: text(`${seed} ${turn}`, 50),
            });
          }
          return decisions;
        }
        const {
          result: chats,
          queries,
          hitRate,
        } = await counting(() => Promise.all(Array.from({ length: CHATS }, converse)));
        const placeOf = ({ runs, rank }) => `${runs[0].winner} ${rank}`;
        const moves = chats.flatMap((turns) =>
          turns.slice(1).filter((turn, i) => placeOf(turn) !== placeOf(turns[i])),
        );
        const sum = (figure) => chats.flat().reduce((total, { prefix }) => total + prefix[figure], 0);
        const predicted = sum("cachedTokens") / sum("promptTokens");
        console.log(
          setup,
          path,
          JSON.stringify({ hasEvents, moved: moves.length, predicted, hitRate, queries }),
        );
        expect(moves.length).toBeLessThanOrEqual(0.05 * CHATS * (TURNS - 1));
        expect(Math.abs(predicted - hitRate)).toBeLessThan(0.02);
        expect(Math.min(...queries)).toBeGreaterThan(0);
      }
      for (const { events, audit } of (await read(API_PATHS.state)).endpoints) {
        expect(audit.trouble).toBeUndefined();
        expect([events.blockSize, events.trouble?.reason]).toEqual(
          hasEvents ? [32, undefined] : [undefined, "unreachable"],
        );
      }
    },
  );

  test.if(servers.length === 1)("the picker says so if the engine ignores the rank", async () => {
    await using own = new AsyncDisposableStack();
    const { url, read } = await startGateway(own, true);
    // New prompts alone would show nothing: the picker and the engine both give them to the ranks by turns.
    async function converse() {
      const opening = text(crypto.randomUUID(), 60);
      for (const input of [opening, `${opening} ${text(opening, 100)}`])
        await send(url, "responses", { input, max_output_tokens: 2 });
    }
    for (let chat = 0; chat < 12; chat++) await converse();
    await Bun.sleep(1200);
    const reason = (await canSteer("responses")) ? undefined : "rank-ignored";
    await eventually(async () => {
      await converse();
      expect((await read(API_PATHS.state)).endpoints[0].events.trouble?.reason).toBe(reason);
    });
  });

  test("a prompt whose log probabilities are asked for gets no hit, and none is foreseen", async () => {
    await using own = new AsyncDisposableStack();
    const { url, read } = await startGateway(own, true);
    const body = { prompt: text("scored", 60), max_tokens: 1 };
    await send(url, "completions", body);
    const { hitRate } = await counting(() => send(url, "completions", body));
    const { usage } = JSON.parse(await send(url, "completions", { ...body, prompt_logprobs: 0 }));
    const [scored, plain] = (await read(API_PATHS.decisions)).decisions.map(
      ({ prefix }) => prefix.cachedTokens,
    );
    expect([hitRate > 0.5, plain > 0]).toEqual([true, true]);
    expect([usage.prompt_tokens_details?.cached_tokens ?? 0, scored]).toEqual([0, 0]);
  });

  test("stored responses are continued, read and cancelled, through Envoy, NGINX and the proxy", async () => {
    await using own = new AsyncDisposableStack();
    const { url: envoy, picker } = await startGateway(own, true);
    const shim = await startShim();
    own.defer(shim.stop);
    const nginx = await startNginx(shim.url, picker.extProc);
    own.defer(nginx.stop);
    const proxy = own.use(await startProxy(["--text-only", "--endpoints", addresses.join()]));

    for (const [way, url] of Object.entries({ envoy, nginx: nginx.url, proxy: proxy.url })) {
      const respond = async (body) =>
        JSON.parse(await send(url, "responses", { max_output_tokens: 2, ...body }));
      async function converse(_, chat) {
        let { id } = await respond({ input: text(`${way} ${chat}`, 200) });
        for (const turn of [1, 2])
          ({ id } = await respond({ input: text(`${chat} ${turn}`, 20), previous_response_id: id }));
        expect(JSON.parse(await send(url, `responses/${id}`)).id).toBe(id);
      }
      const { queries, hitRate } = await counting(() => Promise.all(Array.from({ length: CHATS }, converse)));
      console.log(setup, "stored responses", JSON.stringify({ way, hitRate, queries }));
      expect(Math.min(...queries)).toBeGreaterThan(0);
      // NGINX shows no response, and a search finds the server but not its rank.
      if (servers.length > 1 || (way !== "nginx" && (await canSteer("responses"))))
        expect(hitRate).toBeGreaterThan(0.55);

      const { id } = await respond({
        input: "hi",
        background: true,
        max_output_tokens: 3000,
        ignore_eos: true,
      });
      expect(JSON.parse(await send(url, `responses/${id}/cancel`, {})).status).toBe("cancelled");
    }
  });
});

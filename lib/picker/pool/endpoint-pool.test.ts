import { expect, spyOn, test } from "bun:test";
import { text, user } from "../../../test/harness/chat.ts";
import { startHub } from "../../../test/harness/hub.ts";
import { A, B, C, D, page, pickerOver, times } from "../../../test/harness/picker.ts";
import { eventually, TIMEOUT_MS } from "../../../test/harness/process.ts";
import { byteTokenizer } from "../../../test/harness/tokenizers.ts";

const PAGE = `vllm:num_requests_waiting{model_name="org/base"} 0
vllm:lora_requests_info{max_lora="2",running_lora_adapters="org/sql",waiting_lora_adapters=""} 1
`;

test(
  "the base model's tokenizer serves its aliases, which share its cache, and its adapters, which do not",
  async () => {
    using stack = new DisposableStack();
    const hub = stack.adopt(startHub({ "org/base": { files: byteTokenizer() } }), ({ stop }) => stop());
    const config = { plugins: [{ type: "token-producer" }] };
    using picker = await pickerOver({ [A]: PAGE }, { config, env: hub.env() });
    await eventually(() => expect(picker.report().tokenizer.state).toBe("ready"));

    const seen = [];
    for (const model of ["org/base", "alias", "org/sql", "org/sql"]) {
      await picker.send([user(text("same"))], { model });
      const { level, cachedTokens } = picker.decisions()[0].prefix;
      seen.push(`${level} ${cachedTokens > 0 ? "warm" : "cold"}`);
    }
    expect(seen).toEqual(["tokens cold", "tokens warm", "tokens cold", "tokens warm"]);
    expect(picker.report().tokenizer.name).toBe("org/base");
  },
  TIMEOUT_MS,
);

test(
  "an idle pool is scraped seldom, and its next requests avoid a pod that has just gone to sleep or died",
  async () => {
    const awake = (value) => `${page()}vllm:engine_sleep_state{sleep_state="awake"} ${value}\n`;
    const pages = { [A]: page(), [B]: awake(1), [C]: page(), [D]: page() };
    const scrapedAt = [];
    async function readMetrics(url) {
      const { host } = new URL(url);
      if (host === A) scrapedAt.push(performance.now());
      return pages[host] ?? Promise.reject(Object.assign(new Error("refused"), { code: "ECONNREFUSED" }));
    }
    const gapsMs = () => [-1, -2].map((last) => scrapedAt.at(last) - scrapedAt.at(last - 1));
    using picker = await pickerOver(pages, { readMetrics });
    await eventually(() => expect(Math.min(...gapsMs())).toBeGreaterThan(1000));
    expect(picker.report().endpoints.map(({ waiting }) => waiting)).toEqual([0, 0, 0, 0]);

    pages[B] = awake(0);
    delete pages[C];
    pages[D] = new Promise(() => {});
    const picks = await times(12, (index) => picker.send([user(text(`new ${index}`))]));
    expect(picks.filter(({ address }) => address !== A && address !== D)).toEqual([]);
    await eventually(() => expect(Math.max(...gapsMs())).toBeLessThan(400));
  },
  TIMEOUT_MS,
);

test("a rank's events are dialed as soon as a scrape names it, with no timer", async () => {
  using _ = spyOn(globalThis, "setInterval").mockImplementation(() => setTimeout(() => {}));
  using stack = new DisposableStack();
  const dialed = [5557, 5558].map((port) => {
    const { promise, resolve } = Promise.withResolvers();
    const socket = { open: () => resolve(port), data() {} };
    stack.adopt(Bun.listen({ hostname: "127.0.9.1", port, socket }), (server) => server.stop(true));
    return promise;
  });
  const ranks = [0, 1].map((rank) => `vllm:num_requests_waiting{engine="${rank}"} 0\n`).join("");
  const options = {
    endpoints: [{ address: "127.0.9.1:8000", eventsPort: 5557 }],
    config: { plugins: [{ type: "token-producer" }, { type: "zmq-wire" }] },
  };
  stack.use(await pickerOver({ "127.0.9.1:8000": ranks }, options));
  expect(await Promise.all(dialed)).toEqual([5557, 5558]);
});

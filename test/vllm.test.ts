// The compiled picker and Envoy before two real vLLM servers on the CPU. Their model is tiny, with random weights.
import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { startServe } from "./harness/binary.ts";
import { post, text, user } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { eventually } from "./harness/process.ts";
import { modelFolder } from "./harness/renderer.ts";
import { BLOCK_SIZE, canRunVllm, START_MS, startVllm, TINY_LLAMA } from "./harness/vllm.ts";

const CONFIG = { ...TINY_LLAMA, vocab_size: 128_256, eos_token_id: 128_012 };

const TEMPLATE =
  "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n";
/** The engines get this one by a flag. It differs from the picker's only for a chat that has a system prompt. */
const ENGINE_TEMPLATE = `{% if messages[0].role == "system" %}House rules apply.\n{% endif %}${TEMPLATE}`;

describe.skipIf(!canRunVllm)("two real vLLM servers", () => {
  setDefaultTimeout(2 * START_MS);
  const stack = new AsyncDisposableStack();
  const engines = [];
  let model;
  let picker;
  let envoy;

  /** Ranks of one address publish on neighbouring ports, so no replay port is asked for. */
  async function launch(rank) {
    engines[rank] = await startVllm(stack, model, {
      port: 8000 + rank,
      events: { endpoint: `tcp://*:${20_080 + rank}` },
      flags: ["--chat-template", join(model, "engine.jinja")],
    });
  }

  const read = async (path) => (await fetch(`http://${picker.http}${path}`)).json();
  const endpoints = async () => (await read(API_PATHS.state)).endpoints;
  const until = (check) => eventually(async () => check(await endpoints()));

  let serial = 0;
  /** One streamed turn. Resolves to the picker's decision, and the engine's place in the pool. */
  async function turn(messages) {
    const id = `turn-${serial++}`;
    const body = {
      model: "tiny",
      messages,
      max_tokens: 4,
      stream: true,
      stream_options: { include_usage: true },
    };
    const init = { headers: { "x-request-id": id }, signal: AbortSignal.timeout(30_000) };
    await post(envoy.url, body, init)
      .then((response) => response.text())
      .catch(() => {});
    return eventually(async () => {
      const { runs, prefix, outcome } = await read(`${API_PATHS.decisions}/${id}`);
      return {
        rank: Number(runs[0].winner.at(-1)),
        predicted: prefix,
        result: outcome.result,
        actual: outcome,
      };
    });
  }

  /** Plays the conversations turn by turn. Resolves to each one's turns. */
  async function converse(name, count, turns, systemFor = () => false) {
    const chats = Array.from({ length: count }, (_, chat) => ({
      messages: systemFor(chat) ? [{ role: "system", content: text(`${name} rules ${chat}`, 60) }] : [],
      turns: [],
    }));
    for (let number = 0; number < turns; number++) {
      for (const [index, chat] of chats.entries()) {
        chat.messages.push(user(text(`${name} ${index} ${number}`, number === 0 ? 150 : 40)));
        chat.turns.push(await turn(chat.messages));
        chat.messages.push({ role: "assistant", content: text(`reply ${index} ${number}`, 10) });
      }
      await Bun.sleep(1100);
    }
    return chats.map((chat) => chat.turns);
  }

  function figuresOf(name, chats) {
    const all = chats.flat();
    const rate = (side) =>
      all.reduce((sum, each) => sum + each[side].cachedTokens, 0) /
      all.reduce((sum, each) => sum + each[side].promptTokens, 0);
    const later = chats.flatMap((turns) =>
      turns.slice(1).map(({ rank }, index) => rank === turns[index].rank),
    );
    const figures = {
      turns: all.length,
      failed: all.filter(({ result }) => result !== "ok").length,
      moved: later.filter((stayed) => !stayed).length,
      exact: all.filter(({ predicted, actual }) => predicted.cachedTokens === actual.cachedTokens).length,
      predicted: rate("predicted"),
      actual: rate("actual"),
    };
    console.log(name, JSON.stringify(figures));
    return figures;
  }

  /** New prompts, one after another. Resolves to how many each engine answered, and how many failed. */
  async function fresh(name, count) {
    const turns = (await converse(name, count, 1)).flat();
    const served = (rank) => turns.filter((each) => each.rank === rank && each.result === "ok").length;
    const counts = { served: [served(0), served(1)], failed: count - served(0) - served(1) };
    console.log(name, JSON.stringify(counts));
    return counts;
  }

  /** Waits for the second engine's ejection to be for this reason, and says how long that took. */
  async function ejection(name, reason) {
    const start = performance.now();
    await until(([, second]) => expect(second.ejection?.reason).toBe(reason));
    console.log(name, `${Math.round(performance.now() - start)} ms`);
  }

  beforeAll(async () => {
    model = modelFolder(TEMPLATE, { tokenizer: "smollm3", config: CONFIG });
    await Bun.write(join(model, "engine.jinja"), ENGINE_TEMPLATE);
    await Promise.all([launch(0), launch(1)]);
    const pool = ["--endpoints", "127.0.0.1:8000,127.0.0.1:8001"];
    picker = await startServe([...pool, "--tokenizer-path", model, "--block-size", BLOCK_SIZE]);
    stack.defer(picker.stop);
    envoy = await startEnvoy(picker.extProc);
    stack.defer(envoy.stop);
    await eventually(async () => expect((await read(API_PATHS.state)).tokenizer.state).toBe("ready"));
    await until((pool) => expect(pool.map(({ events }) => events.state)).not.toContain("connecting"));
  }, 2 * START_MS);
  afterAll(() => stack.disposeAsync());

  test("chats stay on their engines, and the predicted hits are the actual ones", async () => {
    const figures = figuresOf("chats", await converse("chat", 12, 6));
    expect(figures).toMatchObject({ failed: 0, moved: 0, exact: 72 });
    expect(figures.actual).toBeGreaterThan(0.6);
    for (const { audit, events, responses, ejections, speed } of await endpoints()) {
      expect([audit.trouble, events.trouble, audit.miscountRate, ejections]).toEqual([
        undefined,
        undefined,
        0,
        0,
      ]);
      expect(audit.actualHitRate).toBeCloseTo(audit.predictedHitRate, 2);
      expect(Math.min(responses.ttftMs, responses.interTokenMs)).toBeGreaterThan(0);
      console.log("slowness", speed.slowness);
      expect(speed.slowness).toBeLessThan(1.5);
    }
  });

  test("chats that the engines render their own way stay too, and the picker says that its tokens are off", async () => {
    const figures = figuresOf("rendered differently", await converse("odd", 12, 6, (chat) => chat % 6 > 1));
    expect(figures).toMatchObject({ failed: 0, moved: 0 });
    expect(figures.predicted).toBeCloseTo(figures.actual, 1);
    await until((pool) => {
      for (const { audit, events } of pool)
        expect([audit.trouble?.reason, events.trouble?.reason]).toEqual(["prompt-tokens", "unconfirmed"]);
    });
  });

  test("prompts that are too long are rejected, and eject nothing", async () => {
    for (let large = 0; large < 6; large++)
      expect((await turn([user(text(`large ${large}`, 6000))])).result).toBe("rejected");
    expect((await endpoints()).map(({ ejections }) => ejections)).toEqual([0, 0]);
  });

  test("a sleeping engine gets nothing until it wakes", async () => {
    await engines[1].tell("/sleep?level=0");
    await ejection("asleep after", "asleep");
    expect(await fresh("asleep", 20)).toEqual({ served: [20, 0], failed: 0 });
    await engines[1].tell("/wake_up");
    await ejection("awake after", undefined);
    expect((await fresh("awake", 20)).served[1]).toBeGreaterThan(5);
  });

  test("a killed engine gets at most a trial, and has its share again once it has restarted", async () => {
    await engines[1].kill();
    await ejection("ejected after", "connection-refused");
    expect((await fresh("killed", 40)).failed).toBeLessThanOrEqual(1);
    await launch(1);
    await ejection("back after", undefined);
    const { served, failed } = await fresh("restarted", 20);
    expect([served[1] > 5, failed]).toEqual([true, 0]);
    expect(figuresOf("after the restart", await converse("again", 6, 3))).toMatchObject({
      moved: 0,
      exact: 18,
    });
  });
});

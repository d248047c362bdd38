// What tokenizing costs: bun bench/tokenizer.ts [FOLDER...]. A folder holds tokenizer.json and a chat template;
// the default is the tests' copy of SmolLM3's, which is Llama 3's. The text is Bun's own documentation.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { JsonObject } from "../lib/core/json.ts";
import { percentile } from "../lib/core/percentile.ts";
import { define } from "../lib/picker/tokenizer/definition.ts";
import { readFiles } from "../lib/picker/tokenizer/files.ts";
import { libraryEncoder } from "../lib/picker/tokenizer/library.ts";
import { restoreLiterals } from "../lib/picker/tokenizer/python-json.ts";
import { TokenizerService } from "../lib/picker/tokenizer/service.ts";

const LONG_CHARS = 400_000;
const TURN_CHARS = 2000;

const cache: string = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubectl-epp");
const folders: string[] =
  process.argv.length > 2 ? process.argv.slice(2) : [join(cache, "tokenizers/smollm3")];

/** SmolLM3's own template prints no tool calls, so the default is given Qwen3's. */
const chatTemplate: string | undefined =
  process.argv.length > 2
    ? undefined
    : await Bun.file(join(cache, "trl-1.20/trl/chat_templates/qwen3.jinja")).text();

async function readCorpus(): Promise<string> {
  const docs = join(dirname(Bun.resolveSync("bun-types/package.json", import.meta.dir)), "docs");
  const files = [...new Bun.Glob("**/*.mdx").scanSync({ cwd: docs, absolute: true })].sort();
  return (await Promise.all(files.map((file) => Bun.file(file).text()))).join("\n");
}

const corpus: string = await readCorpus();
let passages = 0;

/** Text that no earlier request had: the corpus comes round again, but never cut in the same places. */
function passage(chars: number): string {
  const start = (passages++ * 104_729) % (corpus.length - chars);
  return corpus.slice(start, start + chars).toWellFormed();
}

function chat(chars: number): { role: string; content: string }[] {
  const turns = Math.ceil(chars / TURN_CHARS);
  return Array.from({ length: turns }, (_, turn) => ({
    role: (turns - turn) % 2 === 1 ? "user" : "assistant",
    content: passage(TURN_CHARS),
  }));
}

/** A tool call and its result, as each API has them. */
const AGENT_STEPS: Record<string, (id: string, input: object, output: string) => object[]> = {
  "chat completions": (id, input, output) => [
    {
      role: "assistant",
      tool_calls: [{ id, type: "function", function: { name: "read", arguments: JSON.stringify(input) } }],
    },
    { role: "tool", tool_call_id: id, content: output },
  ],
  Responses: (call_id, input, output) => [
    { type: "function_call", call_id, name: "read", arguments: JSON.stringify(input) },
    { type: "function_call_output", call_id, output },
  ],
  Messages: (id, input, output) => [
    { role: "assistant", content: [{ type: "tool_use", id, name: "read", input }] },
    { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: output }] },
  ],
};

/** A request that offers 20 tools. */
function agentRequest(api: string, steps: object[]): object {
  const turns = [{ role: "user", content: "Fix the build." }, ...steps];
  const parameters = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
  const tools = Array.from({ length: 20 }, (_, at) => {
    const tool = { name: `tool${at}`, description: corpus.slice(at * 500, (at + 1) * 500).toWellFormed() };
    if (api === "Messages") return { ...tool, input_schema: parameters };
    return {
      type: "function",
      ...(api === "Responses" ? { ...tool, parameters } : { function: { ...tool, parameters } }),
    };
  });
  return api === "Responses" ? { tools, input: turns } : { tools, messages: turns };
}

/** The process's CPU time, all threads together, for each of the bodies. Parsing is not counted. */
async function microsEach(bodies: string[], use: (body: unknown, json: string) => unknown): Promise<number> {
  let micros = 0;
  for (const json of bodies) {
    const body = JSON.parse(json);
    const before = process.cpuUsage();
    await use(body, json);
    const { user, system } = process.cpuUsage(before);
    micros += user + system;
  }
  return micros / bodies.length;
}

async function measure(folder: string): Promise<void> {
  const service = new TokenizerService({ name: folder, path: folder, chatTemplate }, { env: {} });
  const started = performance.now();
  while (service.health().state === "loading") await Bun.sleep(5);
  const { trouble } = service.health();
  if (trouble) throw new Error(trouble.message);
  console.log(`${folder}\nloaded in ${(performance.now() - started).toFixed(0)} ms`);

  let tokens = 0;
  const encode = async (body: unknown): Promise<Uint32Array> => {
    const encoded = await service.encode(body);
    if ("skipped" in encoded) throw new Error(`a request was skipped: ${encoded.skipped}`);
    tokens = encoded.ids.length;
    return encoded.ids;
  };
  const bodies = (count: number, make: () => object): string[] =>
    Array.from({ length: count }, () => JSON.stringify(make()));
  const rows: Record<string, object> = {};
  const row = async (name: string, count: number, make: () => object): Promise<void> => {
    // The picker reads a body with tools once more, for the numbers that Python prints differently.
    const use = (body: unknown, json: string): Promise<Uint32Array> => {
      restoreLiterals(body as JsonObject, json);
      return encode(body);
    };
    await microsEach(bodies(count, make), use);
    const measured = bodies(count, make);
    rows[name] = {
      "CPU µs": Math.round(await microsEach(measured, use)),
      "JSON.parse and a hash, µs": Math.round(
        await microsEach(measured, (_, json) => [JSON.parse(json), Bun.hash(json)]),
      ),
      tokens,
    };
  };

  const [short, long] = [chat(4000), chat(LONG_CHARS)];
  const nextTurn = (messages: object[]): object => ({
    messages: [...messages, { role: "user", content: passage(200) }],
  });
  await row("short chat, all new", 2000, () => ({ messages: chat(4000) }));
  await row("short chat, next turn", 2000, () => nextTurn(short));
  await row("long chat, next turn", 500, () => nextTurn(long));
  for (const [api, stepOf] of Object.entries(AGENT_STEPS)) {
    const step = (at: number, chars: number): object[] =>
      stepOf(`call_${at}`, { path: `${at}.md` }, passage(chars));
    const steps = Array.from({ length: LONG_CHARS / TURN_CHARS }, (_, at) => step(at, TURN_CHARS)).flat();
    await row(`long agent in ${api}, next turn`, 500, () =>
      agentRequest(api, [...steps, ...step(steps.length, 200)]),
    );
  }
  await row("long chat, all new", 30, () => ({ messages: chat(LONG_CHARS) }));
  console.table(rows);

  const smallP99 = async (): Promise<string> => {
    const waits: number[] = [];
    for (const json of bodies(1000, () => ({ messages: chat(4000) }))) {
      const due = performance.now() + 1;
      await Bun.sleep(1);
      await encode(JSON.parse(json));
      waits.push(performance.now() - due);
    }
    return `${percentile(waits, 99).toFixed(2)} ms`;
  };
  const alone = await smallP99();
  const cold = Array.from({ length: 60 }, () => ({ messages: chat(LONG_CHARS) }));
  const arrivals = setInterval(() => service.encode(cold.pop()), 50);
  console.log(`p99 of a short chat: ${alone} alone, ${await smallP99()} beside 20 new long ones a second`);
  clearInterval(arrivals);
  await encode({ messages: chat(LONG_CHARS) });

  // The corpus is turned round, so that no chunk of it is in the cache.
  const prompts = Array.from({ length: 4 }, () => passage(LONG_CHARS).split("\n").reverse().join("\n"));
  const completions = prompts.map((prompt) => JSON.stringify({ prompt, add_special_tokens: false }));
  const [ours, theirs]: [Uint32Array[], Uint32Array[]] = [[], []];
  const ourMicros = await microsEach(completions, async (body) => ours.push(await encode(body)));
  const library = await libraryEncoder(define(await readFiles({ folder }, console.error)).json);
  await library(passage(LONG_CHARS));
  Bun.gc(true);
  const theirMicros = await microsEach(completions, async () =>
    theirs.push(await library(prompts[theirs.length] ?? "")),
  );
  if (!Bun.deepEquals(ours, theirs)) throw new Error("the ids differ from the library's");
  const mean = ours.reduce((sum, { length }) => sum + length, 0) / ours.length;
  const rate = (micros: number): string => `${(mean / micros).toFixed(2)}M tokens per CPU second`;
  console.log(
    `new prompts: ${rate(ourMicros)}; the library: ${rate(theirMicros)}; ${(theirMicros / ourMicros).toFixed(1)}×\n`,
  );
  service.close();
}

for (const folder of folders) {
  if (!existsSync(folder)) {
    console.error(
      `error: there is no ${folder}; name a tokenizer's folder, or run: bun test/harness/components/tokenizers.ts`,
    );
    process.exit(2);
  }
  await measure(folder);
}

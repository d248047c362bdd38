import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../../../test/harness/binary.ts";
import { text, user } from "../../../../test/harness/chat.ts";
import { scratch } from "../../../../test/harness/process.ts";
import { blockTrace } from "./blocks.ts";
import { readTraffic } from "./traffic.ts";

function read(content, options = {}) {
  const file = join(scratch(), "log.jsonl");
  writeFileSync(
    file,
    Array.isArray(content) ? content.map((line) => JSON.stringify(line)).join("\n") : content,
  );
  return readTraffic([file], { blockSize: 512, ...options });
}

/** The tokens of each request that an earlier one's prompt had. */
function sharedTokens({ requests }) {
  const { arrivals, blockSize } = blockTrace(requests);
  const seen = new Set();
  return arrivals.map(({ blocks }) => {
    const shared = blocks.filter((id) => seen.has(id)).length;
    for (const id of blocks) seen.add(id);
    return shared * blockSize;
  });
}

const body = { model: "m", messages: [user(text("a", 100))], max_tokens: 900 };
const traced = (timestamp, hash_ids = [1], size = 512) => ({
  timestamp,
  input_length: size * hash_ids.length,
  output_length: 5,
  hash_ids,
});

test.each([
  ["a body", { body, usage: { prompt_tokens: 110, completion_tokens: 7 } }],
  [
    "a body in a string",
    { request: JSON.stringify(body), response: { usage: { prompt_tokens: 110, completion_tokens: 7 } } },
  ],
  ["a request with a body", { request: { url: "/v1", body }, input_tokens: "110", output_tokens: 7 }],
  [
    "the body's own fields",
    { ...body, usage: { input_tokens: 10, cache_read_input_tokens: 100, output_tokens: 7 } },
  ],
])("a log's line may have %s", async (_, line) => {
  const traffic = await read([0, 1].map((second) => ({ time: `2026-01-31T09:00:0${second}Z`, ...line })));
  expect(traffic).toMatchObject({
    requests: Array(2).fill({ model: "m", promptTokens: 110, outputTokens: 7 }),
    notes: [],
  });
  expect(sharedTokens(traffic)).toEqual([0, 96]);
});

test.each([
  [[1_769_850_000, 1_769_850_001.5], {}],
  [[1_769_850_000_000, 1_769_850_001_500], {}],
  [["1769850000000000", "1769850001500000"], {}],
  [["2026-01-31 09:00:00,000", "2026-01-31 09:00:01,500"], {}],
  [["2026-01-31T10:00:00+01:00", "2026-01-31T09:00:01.5Z"], {}],
  [[0, 1500], {}],
  [[0, 1.5], { timeUnit: "s" }],
])("the times %j are 1.5 s apart", async (times, options) => {
  const { requests } = await read(
    times.map((time) => traced(time)),
    options,
  );
  expect(requests[1].at - requests[0].at).toBeCloseTo(1500);
});

test("what had to be assumed or left out is said", async () => {
  const lines = [
    { t: 0, body },
    { t: 1, body, status: 429 },
    { t: 2, path: "/health" },
    { t: 3, input_tokens: 9 },
  ];
  const cut = `${lines.map((line) => JSON.stringify(line)).join("\n")}\n{"t": 4, "bo`;
  const { requests, notes } = await read(cut);
  expect(requests.map(({ outputTokens }) => outputTokens)).toEqual([900, 900]);
  for (const said of [
    "failed",
    "no prompt",
    "cut short",
    "--time-unit",
    "max_tokens",
    "No prefix",
    "not known",
  ])
    expect(notes.join("\n")).toContain(said);
  expect((await read(cut, { outputTokens: 50 })).requests).toMatchObject(Array(2).fill({ outputTokens: 50 }));
});

test("a conversation shares its earlier turns, however densely each part is tokenized", async () => {
  const messages = [];
  const lines = [1000, 4000, 4500].map((prompt_tokens, turn) => {
    messages.push(user(text(`turn ${turn}`, 1000)));
    return { timestamp: turn, body: { messages: [...messages] }, prompt_tokens, completion_tokens: 1 };
  });
  expect(sharedTokens(await read(lines))).toEqual([0, 992, 4000]);
});

test("small blocks are merged, and lose little of what is shared", async () => {
  const ids = (own) => Array.from({ length: 2000 }, (_, i) => (i < 1500 ? i : own + i));
  const traffic = await read([traced(0, ids(1e4), 16), traced(1, ids(2e4), 16)], { blockSize: 16 });
  expect(blockTrace(traffic.requests).blockSize).toBe(256);
  expect(sharedTokens(traffic)).toEqual([0, 23_808]);
});

const logged = (model, pod) => ({
  time: 0,
  model,
  pod,
  result: "ok",
  durationMs: 5,
  inputTokens: 9,
  outputTokens: 1,
});

test("models that share no pod are not taken for one pool", async () => {
  const lines = [logged("a", "1"), logged("adapter", "1"), logged("b", "2")];
  await expect(read(lines)).rejects.toThrow("pass --model");
  expect((await read(lines.slice(0, 2))).requests).toHaveLength(2);
  expect((await read(lines, { models: ["b"] })).requests).toHaveLength(1);
  await expect(read(lines, { models: ["c"] })).rejects.toThrow("there are a, adapter, b");
});

test.each([
  ["", "no requests"],
  ['[{"timestamp": 0}]', "jq -c '.[]'"],
  ['{\n  "timestamp": 0\n}', ":1: JSON over several lines"],
  ['{"t": 0, "prompt": "a"}\n{"prompt": "private\n{}', ":2: not a JSON object"],
  [Buffer.from('\uFEFF{"timestamp": 0}\n', "utf16le"), "save it as UTF-8"],
  [[{ body }], "no time"],
  [[{ time: "01/02/2026", body }], "time: expected"],
  [[{ ...traced(0), output_length: -1 }], "output_length: expected"],
  [[traced(0, [1, 2, 3, 4], 16)], "--block-size"],
  [[{ recording: 2 }], "not a recording of version 1"],
  [[{ kind: "Pod" }], "no line has a prompt"],
])("bad input %# is refused with its cause", async (content, cause) => {
  const { message } = await read(content).catch((error) => error);
  expect(message).toContain(cause);
  expect(message).not.toContain("private");
});

test("a recording of version 1 opens whole; its file must never be regenerated", async () => {
  const traffic = await readTraffic([join(ROOT, "testdata/replay/recording-v1.jsonl")], { blockSize: 512 });
  expect(traffic.notes).toEqual([]);
  expect(traffic.requests).toHaveLength(6);
  expect(traffic.requests[0]).toMatchObject({
    promptTokens: 203,
    outputTokens: 8,
    isStreamed: true,
    measured: { isComplete: true },
  });
  expect(sharedTokens(traffic)).toEqual([0, 0, 192, 192, 384, 384]);
});

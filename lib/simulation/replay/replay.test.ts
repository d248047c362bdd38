// Time is virtual, so these figures are the same on every machine.
import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../../../test/harness/process.ts";
import { prefillMs } from "../simulator/engine.ts";
import { between, seeded } from "../simulator/text.ts";
import { DEFAULT_POD, slower } from "./engine-model.ts";
import { readMooncake } from "./mooncake.ts";
import { POLICIES, seeing } from "./policies.ts";
import { RESPONSE_VIEWS } from "./policy-names.ts";
import { replay } from "./replay.ts";
import { replayResult } from "./results.ts";
import { traceOf } from "./trace.ts";

const request = (at, ...blockNames) => ({
  at,
  promptTokens: 512 * blockNames.length + 1,
  outputTokens: 1,
  blockNames,
});
const run = (policy, ...requests) => [
  ...replay({ trace: traceOf(requests, 512), fleet: Array(4).fill(DEFAULT_POD), speed: 1 }, POLICIES[policy]),
];

test.each(["default", "llm-d", "lmetric", "dynamo"])(
  "under %s a lone request waits for its prefill, and its repeat finds the cache",
  (policy) => {
    const [cold, warm] = run(policy, request(0, 1, 2), request(5000, 1, 2));
    const { stepMs, stepMsPerSequence, tokenizeTokensPerSecond } = DEFAULT_POD;
    const bothMs = (1000 * 1025) / tokenizeTokensPerSecond + stepMs + stepMsPerSequence;
    expect([cold.cachedTokens, warm.cachedTokens]).toEqual([0, 1024]);
    expect(cold.ttftMs).toBeCloseTo(bothMs + prefillMs(DEFAULT_POD, 0, 1025));
    expect(warm.ttftMs).toBeCloseTo(bothMs + prefillMs(DEFAULT_POD, 1024, 1025));
  },
);

test("a block's name is shared only after an equal prefix", () => {
  const [, other] = run("default", request(0, 1, 2), request(5000, 3, 2));
  expect(other.cachedTokens).toBe(0);
});

test("a trace may have a BOM, CRLF and blank lines, and a bad line is named", async () => {
  const file = join(scratch(), "trace.jsonl");
  const lines = [9, 2].map((timestamp) =>
    JSON.stringify({ timestamp, input_length: 600, output_length: 1, hash_ids: [timestamp] }),
  );
  writeFileSync(file, `\uFEFF${lines.join("\r\n\r\n")}\r\n`);
  expect((await readMooncake(file)).arrivals.map(({ at }) => at)).toEqual([2, 9]);
  writeFileSync(file, `${lines[0]}\n{"timestamp": 1, "hash_ids": [1]}`);
  await expect(readMooncake(file)).rejects.toThrow("trace.jsonl:2: input_length");
});

test("on a mixed fleet near capacity, the default meets both objectives more often than any rival, whatever it sees of responses", () => {
  const random = seeded("mixed");
  const requests = Array.from({ length: 1000 }, (_, i) => ({
    ...request(75 * i, ...Array.from({ length: between(random, 1, 16) }, (_, block) => 100 * i + block)),
    outputTokens: between(random, 50, 450),
  }));
  const fleet = [1, 3, 1, 3, 1, 3].map((factor) => slower(DEFAULT_POD, factor));
  const scenario = { trace: traceOf(requests, 512), fleet, speed: 1 };
  const attainment = (policy) =>
    replayResult([...replay(scenario, policy)], { ttftMs: 5000, tpotMs: 50 }).attainment;
  for (const responses of RESPONSE_VIEWS)
    expect(attainment(seeing(responses, POLICIES.default))).toBeGreaterThan(0.9);
  for (const rival of ["llm-d", "lmetric", "dynamo"]) expect(attainment(POLICIES[rival])).toBeLessThan(0.9);
});

test("in a busy pool, few conversations leave their cache for a pod that is idler for a moment", () => {
  const random = seeded("busy");
  const requests = Array.from({ length: 800 }, (_, talk) =>
    Array.from({ length: 6 }, (_, turn) => ({
      ...request(
        60 * talk + 10_000 * turn + between(random, 0, 6000),
        ...Array.from({ length: 4 * (turn + 1) }, (_, block) => 100 * talk + block),
      ),
      outputTokens: between(random, 50, 450),
    })),
  );
  const fleet = Array(12).fill(DEFAULT_POD);
  const served = [...replay({ trace: traceOf(requests.flat(), 512), fleet, speed: 0.9 }, POLICIES.default)];
  const moved = served.filter(({ promptTokens, cachedTokens }) => promptTokens - cachedTokens > 4 * 512 + 1);
  expect(moved.length / served.length).toBeLessThan(0.02);
});

test("a conversation stays on its idle pod, although that has just computed a long prompt", () => {
  // Enough of them for the pods' speeds to be learned.
  const turns = (at) =>
    Array.from({ length: 20 }, (_, talk) => ({ ...request(at + 2000 * talk, talk), outputTokens: 20 }));
  const long = request(40_000, ...Array.from({ length: 120 }, (_, block) => 100 + block));
  const trace = traceOf([...turns(0), long, ...turns(80_000)], 512);
  const fleet = Array(2).fill(slower(DEFAULT_POD, 8));
  const served = [...replay({ trace, fleet, speed: 1 }, POLICIES.default)];
  expect(served.slice(-20).map(({ cachedTokens }) => cachedTokens)).toEqual(Array(20).fill(512));
});

test.each(RESPONSE_VIEWS)(
  "seeing %s, the time to tokenize a cached prompt is not taken for slow prefill",
  (view) => {
    const turns = Array.from({ length: 300 }, (_, turn) => {
      const blocks = Array.from({ length: 100 + (turn % 7) + Math.floor(turn / 3) }, (_, block) => block);
      return { ...request(10_000 * turn, ...blocks, `own ${turn}`), outputTokens: 20 };
    });
    let speed;
    const policy = () => ({
      responses: view,
      sent(_, endpoint) {
        speed = endpoint.speed;
      },
    });
    Array.from(replay({ trace: traceOf(turns, 512), fleet: [DEFAULT_POD], speed: 1 }, policy));
    expect(speed.tokenizingMs(DEFAULT_POD.tokenizeTokensPerSecond) / 1000).toBeWithin(0.7, 1.3);
    expect(speed.prefillMs(DEFAULT_POD.prefillTokensPerSecond) / 1000).toBeWithin(0.7, 1.3);
  },
);

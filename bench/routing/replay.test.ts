import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../../test/harness/process.ts";
import { ENGINE_MODEL } from "./engine-model.ts";
import { POLICIES } from "./policies.ts";
import { replay } from "./replay.ts";
import { readTrace } from "./trace.ts";
import { WORKLOADS } from "./workloads.ts";

const SETTING = { pods: 4, model: ENGINE_MODEL, speed: 1, streamed: true };
const request = (timestamp, ...hash_ids) => ({
  timestamp,
  input_length: 512 * hash_ids.length + 1,
  output_length: 1,
  hash_ids,
});

test("a lone request waits for its prefill, and its repeat finds the cache", () => {
  const { hitRate, ttftP50, ttftP99 } = replay(
    [request(0, 1, 2), request(5000, 1, 2)],
    POLICIES.default,
    SETTING,
  );
  const { stepMs, stepMsPerSequence, prefillTokensPerSecond } = ENGINE_MODEL;
  const waitFor = (tokens) => stepMs + stepMsPerSequence + (1000 * tokens) / prefillTokensPerSecond;
  expect(hitRate).toBe(1024 / 2050);
  expect(ttftP50).toBeCloseTo(waitFor(1));
  expect(ttftP99).toBeCloseTo(waitFor(1025));
});

// Time is virtual, so these are the same on every machine.
test.each([
  ["multi-turn", "ttftP90"],
  ["hot-prefix", "ttftP99"],
])("on %s the default's %s is no worse than least-loaded's", (workload, figure) => {
  const arrivals = WORKLOADS[workload]("test").slice(0, 4000);
  const [ours, theirs] = ["default", "least-loaded"].map((name) => replay(arrivals, POLICIES[name], SETTING));
  expect(ours[figure]).toBeLessThanOrEqual(theirs[figure]);
});

test("a trace may have a BOM, CRLF and blank lines, and a bad line is named", async () => {
  const file = join(scratch(), "trace.jsonl");
  const lines = [request(9, 1), request(2, 2)].map((each) => JSON.stringify(each));
  writeFileSync(file, `\uFEFF${lines.join("\r\n\r\n")}\r\n`);
  expect((await readTrace(file)).map(({ timestamp }) => timestamp)).toEqual([2, 9]);
  writeFileSync(file, `${lines[0]}\n{"timestamp": 1}`);
  await expect(readTrace(file)).rejects.toThrow("trace.jsonl:2: input_length");
});

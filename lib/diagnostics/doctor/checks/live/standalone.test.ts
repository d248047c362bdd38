import { expect, test } from "bun:test";
import { createPicker } from "../../../../picker/router/picker.ts";
import { diagnosePools } from "../../../standalone/diagnose-pools.ts";

function healthy() {
  const picker = createPicker({ endpoints: ["10.0.0.1:8000"], readMetrics: () => new Promise(() => {}) });
  const pool = { ...picker.report(), pool: "llama", models: ["llama"] };
  picker.close();
  return { pools: [pool], unidentified: [] };
}

const findingsOf = (report) => diagnosePools("http://proxy.test", report, report.pools).findings;
const trouble = (reason) => ({ reason, message: "it was seen; set spec.something" });

test.each([
  [
    "EPP880",
    "a key is wanted",
    "EPP_ENGINE_API_KEY",
    (report) => report.unidentified.push({ name: "a", trouble: trouble("unauthorized") }),
  ],
  ["EPP880", "there is no endpoint", "--endpoints", (report) => report.pools.pop()],
  [
    "EPP881",
    "the model is gated",
    "HF_TOKEN",
    ({ pools }) => Object.assign(pools[0], { tokenizer: { state: "failed", trouble: trouble("no_token") } }),
  ],
  [
    "EPP801",
    "there are no metrics",
    "--enable-metrics",
    ({ pools }) => Object.assign(pools[0].endpoints[0].scrape, { trouble: trouble("http-status") }),
  ],
  [
    "EPP807",
    "a server is ejected",
    "own log",
    ({ pools }) =>
      Object.assign(pools[0].endpoints[0], { ejection: { ...trouble("unavailable"), ageMs: 1 } }),
  ],
])("%s when %s, with a fix that needs no cluster", (code, _, advice, breakIt) => {
  const report = healthy();
  expect(findingsOf(report)).toEqual([]);
  breakIt(report);
  const findings = findingsOf(report);
  expect(findings).toMatchObject([{ code, fix: expect.stringContaining(advice) }]);
  expect(findings[0].fix).not.toMatch(/spec\.|kubectl (?!epp)/);
});

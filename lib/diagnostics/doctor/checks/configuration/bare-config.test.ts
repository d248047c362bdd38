import { expect, test } from "bun:test";
import { join } from "node:path";
import { scratch } from "../../../../../test/harness/process.ts";
import { diagnoseFiles } from "../../../diagnose-files.ts";

async function findingsIn(text) {
  const file = join(scratch(), "pool.yaml");
  await Bun.write(file, text);
  const { findings } = await diagnoseFiles([file]);
  return findings.map(({ code, location, evidence }) => `${code} ${location?.line} ${evidence[0]}`);
}

const HEAD = "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\n";

test("every problem of a bare configuration is found at once, each with its name and line", async () => {
  const findings = await findingsIn(`${HEAD}featureGates: [flowContrl]
plugins:
  - type: queue-scorrer
  - type: topology-extractor
  - type: gpu-cache-scorer
schedulingProfiles:
  - name: default
    plugins:
      - pluginRef: queue-scorrer
      - pluginRef: absent
`);
  expect(findings.sort()).toEqual([
    expect.stringMatching(/^EPP685 12 .*"absent" names no plugin/),
    expect.stringMatching(/^EPP685 3 .*"flowContrl"; did you mean "flowControl"/),
    expect.stringMatching(/^EPP685 5 .*"queue-scorrer"; did you mean "queue-scorer"\?$/),
    expect.stringMatching(/^EPP685 6 .*"topology-extractor" is not supported/),
    expect.stringMatching(/^EPP685 7 .*"gpu-cache-scorer"; remove it/),
  ]);
});

test.each([
  ["EPP685", "latency-scorrer", "did you mean"],
  ["EPP686", "latency-scorer", "own estimates"],
])("%s: %s", async (code, type, says) => {
  expect(await findingsIn("plugins: [{type: queue-scorer}]")).toEqual([]);
  expect(await findingsIn(`${HEAD}plugins: [{type: ${type}}]`)).toEqual([
    expect.stringMatching(`^${code} 3 .*${says}`),
  ]);
});

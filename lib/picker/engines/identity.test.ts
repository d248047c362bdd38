import { expect, test } from "bun:test";
import { roleOf } from "./roles.ts";
import { olderWorkerIdOf, workerIdOf } from "./worker-id.ts";

test("a worker id is Rust's hash of the pod's name", () => {
  expect(workerIdOf("worker-0")).toBe("1186445869714687");
  expect(olderWorkerIdOf("worker-0")).toBe("12863466981639851263");
});

test.each([
  [{}, false, true],
  [{ "llm-d.ai/role": "prefill" }, true, false],
  [{ "llm-d.ai/role": "both" }, true, true],
  [{ "llm-d.ai/role": "encode" }, false, false],
  [{ "nvidia.com/dynamo-component-type": "decode" }, false, true],
  [{ "nvidia.com/dynamo-component-type": "worker" }, false, true],
  [{ "nvidia.com/dynamo-component-type": "frontend" }, false, false],
  [
    { "nvidia.com/dynamo-component-type": "worker", "nvidia.com/dynamo-sub-component-type": "prefill" },
    true,
    false,
  ],
])("%j prefills: %p, decodes: %p", (labels, prefill, decode) => {
  expect(roleOf(labels)).toMatchObject({ prefill, decode });
});

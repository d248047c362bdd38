import { expect, test } from "bun:test";
import { formatProblem } from "../../core/schema/problem.ts";
import { fromManifests } from "./files.ts";

const read = (value) => fromManifests([{ value, locate: () => "a.yaml:1:1" }], "llm");
const problemsOf = (value) =>
  read(value).inventory.rejected.flatMap(({ problems }) => problems.map(formatProblem));
const secret = (rest) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "hf" }, ...rest });
const pod = (container) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "vllm" },
  spec: { containers: [{ name: "vllm", ...container }] },
});

test.each([
  ["no apiVersion", { kind: "Service", metadata: { name: "a" } }, "apiVersion"],
  ["an empty owner", secret({ metadata: { name: "hf", ownerReferences: [null] } }), "ownerReferences[0]"],
  ["a plain token under data", secret({ data: { token: "hf_31415926" } }), "data.token: not base64"],
  ["a password of digits", pod({ env: [{ name: "API_KEY", value: 31415926 }] }), "put it in quotes"],
  ["a key of digits", pod({ args: ["--api-key", 31415926] }), "put it in quotes"],
])("%s is refused, without its value", (_, manifest, problem) => {
  expect(problemsOf(manifest)).toEqual([expect.stringContaining(problem)]);
  expect(problemsOf(manifest).join()).not.toContain("31415926");
});

test("base64 may be empty, or broken into lines", () => {
  expect(problemsOf(secret({ data: { empty: "", token: "aGZf\nYWJj\n" } }))).toEqual([]);
});

test("a Secret that SOPS encrypted is not judged", () => {
  const sealed = secret({
    data: { "tls.crt": "ENC[AES256_GCM,data:abc=,type:str]" },
    sops: { version: "3.9.0" },
  });
  expect(problemsOf(sealed)).toEqual([]);
  expect(read(sealed).observations.secrets).toEqual({});
});

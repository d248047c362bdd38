import { expect, test } from "bun:test";
import { modelRewrite, objective } from "../../../test/harness/fixtures.ts";
import { acceptanceOf } from "./objectives.ts";

const judge = (object) => acceptanceOf(object, (name) => name === "llama");
const to = (modelRewrite, weight = undefined) => ({ modelRewrite, weight });

test.each([
  [{ name: "llama" }, "Accepted"],
  [{ name: "qwen" }, "PoolNotFound"],
  [{ name: "llama", group: "inference.networking.x-k8s.io" }, "InvalidPoolRef"],
  [{ name: "llama", group: "" }, "InvalidPoolRef"],
  [{ name: "qwen", kind: "Service" }, "InvalidPoolRef"],
])("poolRef %j is %s", (poolRef, reason) => {
  expect(judge(objective("llm", "a", { poolRef })).reason).toBe(reason);
  expect(judge(modelRewrite("llm", "a", { poolRef, rules: [{ targets: [to("a")] }] })).reason).toBe(reason);
});

test.each([
  [{ targets: [to("a", 1), to("b")] }, "targets: only some have a weight"],
  [{ targets: [to("a", 0)] }, "targets[0].weight"],
  [{ targets: [to("")] }, "targets[0].modelRewrite"],
  [{}, "targets: required"],
  [{ matches: [{ model: { type: "Prefix", value: "a" } }], targets: [to("a")] }, "matches[0].model.type"],
  [{ matches: [{}], targets: [to("a")] }, "matches[0].model.value"],
])("the rule %j spoils its rewrite", (rule, problem) => {
  const sound = { matches: [{ model: { value: "alias" } }], targets: [to("a", 9), to("b", 1)] };
  expect(judge(modelRewrite("llm", "a", { rules: [sound, rule] }))).toEqual({
    reason: "InvalidRules",
    message: expect.stringContaining(`spec.rules[1].${problem}`),
  });
});

import { expect, test } from "bun:test";
import { Rewriter } from "./rewrites.ts";

const rule = (target, ...models) => ({ models, targets: [{ model: target }] });

test("a named model beats a rule for all; then the older resource; then the earlier rule", () => {
  const rewriter = new Rewriter([
    { name: "old", rules: [rule("any-old"), rule("a-first", "a"), rule("a-second", "a")] },
    { name: "new", rules: [rule("any-new"), rule("named-new", "a", "b")] },
  ]);
  expect(["a", "b", "c", "a-first"].map((model) => rewriter.apply(model, 0))).toEqual([
    { rewrite: "old", model: "a-first" },
    { rewrite: "new", model: "named-new" },
    { rewrite: "old", model: "any-old" },
    { rewrite: "old", model: "any-old" },
  ]);
});

test("a model that no rule is for is left alone", () => {
  expect(new Rewriter([{ name: "r", rules: [rule("x", "a")] }]).apply("b", 0)).toBeUndefined();
});

test.each([
  [[9, 1], 90],
  [[undefined, undefined], 50],
])("the weights %j give the first target %d draws in 100", (weights, expected) => {
  const targets = weights.map((weight, index) => ({ model: `v${index}`, weight }));
  const rewriter = new Rewriter([{ name: "split", rules: [{ targets }] }]);
  const drawn = Array.from({ length: 100 }, (_, draw) => rewriter.apply("a", (draw + 0.5) / 100).model);
  expect(drawn.filter((model) => model === "v0")).toHaveLength(expected);
});

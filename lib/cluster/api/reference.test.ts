import { expect, test } from "bun:test";
import { PAGE, withReference } from "../../../scripts/f5epp-reference.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import { fieldAt } from "./reference.ts";

test("docs/reference/f5epp.md is current; if not, run bun scripts/f5epp-reference.ts", async () => {
  const page = await Bun.file(PAGE).text();
  // The formatter pads the tables.
  const unpadded = (text) => text.replace(/([ -])\1+/g, "$1");
  expect(unpadded(page)).toBe(unpadded(withReference(page)));
  expect(page, "every field has a description").not.toMatch(/\| +\|\n/);
});

test("a field has its type, its default, and the rules that blame it", () => {
  expect(fieldAt("spec.replicas").value).toMatchObject({ type: "an integer from 1 to 2", default: 1 });
  expect(fieldAt("spec.engine").value).toMatchObject({ required: true, type: "one of vllm, dynamo, sglang" });
  expect(fieldAt(".spec.natsurl").value.rules).toEqual([
    expect.stringContaining("required when engine is dynamo"),
    expect.stringContaining("allowed only when engine is dynamo"),
  ]);
  expect(fieldAt("spec.eppConfig.config.plugins[0].type").value.path).toBe(
    "spec.eppConfig.config.plugins.type",
  );
});

test("a mistyped field gets a suggestion", () => {
  expect(fieldAt("spec.tokeniser.name").problems.map(formatProblem)).toEqual([
    expect.stringMatching(/^spec.tokeniser: unknown field; did you mean "tokenizer"/),
  ]);
});

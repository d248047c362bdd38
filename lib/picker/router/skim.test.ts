import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { skim } from "./skim.ts";

test("each string's end is found, wherever its escapes fall among the slices", async () => {
  const run = fc.tuple(
    fc.constantFrom("a", '"', "\\", '\\"', "{"),
    fc.constantFrom(1, 2, 23, 24, 25, 65_533),
  );
  const text = fc
    .array(run, { maxLength: 5 })
    .map((runs) => runs.map(([unit, n]) => unit.repeat(n)).join(""));
  for (const texts of fc.sample(fc.array(text, { maxLength: 6 }), { seed: 1, numRuns: 100 })) {
    const json = Buffer.from(JSON.stringify(texts));
    const within = (structures) => skim(json, { structures, values: 100, bytes: json.length });
    expect((await within(texts.length + 1)).kept).toBe("all");
    expect((await within(texts.length)).passed).toBe("structures");
  }
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { byHand, helm, sh } from "./shell.ts";

function output(script) {
  return Bun.spawnSync(["sh", "-c", script]).stdout.toString();
}

test("any value reaches a real shell's command as one word, unchanged", async () => {
  const awkward = fc.string({ unit: fc.constantFrom(..."a'\"`$(){}[];&|<>*?~#!=\\ \t\né"), maxLength: 12 });
  const words = await fc.sample(awkward, { seed: 5, numRuns: 500 });
  expect(output(sh`printf '%s\\0' ${words}`([])).split("\0").slice(0, -1)).toEqual(words);
});

test("advice stays a comment, whatever it quotes", () => {
  expect(output(`${byHand("see it's\necho run\\")([])}\necho next`)).toBe("next\n");
});

test("helm gets its own spelling of the context", () => {
  expect(helm("edge")(["--context", "prod"])).toBe("helm --kube-context prod -n edge");
});

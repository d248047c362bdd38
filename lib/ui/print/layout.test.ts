import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { aligned, truncate, widthOf, wrap } from "./layout.ts";
import { bad, painted, plain } from "./style.ts";

const text = (lines) => lines.map((line) => plain(line).trimEnd());
const anyText = fc.string({
  unit: fc.constantFrom("a", "b", " ", "字", "é", "🙂", "\x1b", "\n"),
  size: "medium",
});

test("colour comes from tones alone", () => {
  expect(painted(["a\x1b[2J", bad("b\x9b\n")])).toBe("a\\u001b[2J\x1b[31mb\\u009b \x1b[39m");
});

test("wrapping breaks at spaces, and cuts only a word that fits no row", () => {
  expect(text(wrap(["one two ", bad("three"), " 0123456789abc"], 10, "  "))).toEqual([
    "one two",
    "  three 01",
    "  23456789",
    "  abc",
  ]);
});

test("wrapping and truncating never pass the width, and wrapping loses nothing", () => {
  forAll([fc.array(anyText), fc.integer({ min: 10, max: 40 })], (line, width) => {
    const rows = wrap(line, width, "  ");
    for (const row of [...rows, truncate(line, width)]) expect(widthOf(row)).toBeLessThanOrEqual(width);
    expect(rows.map(plain).join("").replaceAll(" ", "")).toBe(plain(line).replaceAll(" ", ""));
  });
});

test("the last column wraps under itself", () => {
  const rows = [
    ["字", "short"],
    ["name", "rather too long to fit"],
  ];
  expect(text(aligned(rows, 22))).toEqual(["字    short", "name  rather too long", "      to fit"]);
});

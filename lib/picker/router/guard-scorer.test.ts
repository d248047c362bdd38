import { expect, mock, test } from "bun:test";
import { A, B, page, pickerOver, times } from "../../../test/harness/picker.ts";
import { SILENT } from "../../core/log.ts";

const PAGES = { [A]: page(), [B]: page() };
const abstentions = (picker, reason) =>
  picker.metric("epp_scorer_abstentions_total", { scorer: "mine", reason });

test.each([
  ["throws", ({ missing }) => missing.field],
  ["returns nothing", () => {}],
  ["returns a promise", async () => [1, 0]],
  ["scores too few", () => [1]],
])("a scorer that %s fails no request, and is counted and logged once", async (_, mine) => {
  const logger = { ...SILENT, error: mock() };
  using picker = await pickerOver(PAGES, { scorers: { mine }, logger });
  expect(await times(2, () => picker.send([]))).toMatchObject([{ ok: true }, { ok: true }]);
  expect(await abstentions(picker, "failed")).toBe(2);
  expect(logger.error).toHaveBeenCalledTimes(1);
});

test("its reasons may be any text, and only the first become labels", async () => {
  using picker = await pickerOver(PAGES, { scorers: { mine: ({ model }) => ({ abstained: model }) } });
  await times(25, (index) => picker.send([], { model: index === 0 ? "constructor" : `m${index}` }));
  expect([await abstentions(picker, "constructor"), await abstentions(picker, "other")]).toEqual([1, 5]);
});

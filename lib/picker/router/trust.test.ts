import { expect, mock, test } from "bun:test";
import { A, page, pickerOver } from "../../../test/harness/picker.ts";
import { SILENT } from "../../core/log.ts";

const sent = ({ body }) => body && JSON.parse(Buffer.from(body).toString());

test.each(["x-gateway-model-name-rewrite", "x-llm-d-model-name-rewrite"])("%s needs trust", async (name) => {
  const warn = mock();
  const ask = (picker) => picker.send([], { model: "cheap" }, { headers: { [name]: "expensive" } });
  using wary = await pickerOver({ [A]: page() }, { logger: { ...SILENT, warn } });
  expect([sent(await ask(wary)), sent(await ask(wary))]).toEqual([undefined, undefined]);
  expect(warn.mock.calls.filter(([, message]) => message.includes("--trust model-rewrite"))).toHaveLength(1);
  using trusting = await pickerOver({ [A]: page() }, { trust: ["model-rewrite"] });
  expect(sent(await ask(trusting)).model).toBe("expensive");
});

test.each(["kv_transfer_params", "ec_transfer_params", "bootstrap_host"])("%s needs trust", async (name) => {
  using wary = await pickerOver({ [A]: page() });
  expect(sent(await wary.send([], { [name]: "chosen" }))[name]).toBeNull();
  using trusting = await pickerOver({ [A]: page() }, { trust: ["kv-transfer"] });
  expect(sent(await trusting.send([], { [name]: "chosen" }))).toBeUndefined();
});

test("a subset names one port, or all of an address", async () => {
  const other = "127.0.0.1:8001";
  using picker = await pickerOver({ [A]: page(), [other]: page(50) });
  expect((await picker.send([], {}, { subset: [other] })).address).toBe(other);
  expect((await picker.send([], {}, { subset: ["127.0.0.1"] })).address).toBe(A);
});

test("junk model names leave a served model its label", async () => {
  using picker = await pickerOver({ [A]: page().replaceAll(" ", '{model_name="real"} ') });
  for (let index = 0; index < 300; index++) await picker.send([], { model: `junk-${index}` });
  await picker.send([], { model: "real" });
  expect(await picker.metric("inference_objective_request_total", { model_name: "real" })).toBe(1);
});

test("where pods list no models, names that get 404 hold no label, and one that is served earns its own", async () => {
  using picker = await pickerOver({ [A]: page() });
  const answer = async (model, status) => (await picker.start([], { model })).done({ status });
  for (let index = 0; index < 300; index++) await answer(`junk-${index}`, 404);
  await answer("alias", 200);
  await answer("alias", 200);
  const counted = (model_name) => picker.metric("inference_objective_request_total", { model_name });
  expect(await Promise.all(["junk-1", "other", "alias"].map(counted))).toEqual([undefined, 300, 1]);
});

// Ways in which other pickers have misread an engine's metrics, and sent traffic to its busiest pod.
import { expect, test } from "bun:test";
import { user } from "./harness/chat.ts";
import { A, B, page, pickerOver, tally, times } from "./harness/picker.ts";

async function destinations(picker) {
  return tally(await times(4, async (i) => (await picker.send([user(`prompt ${i}`)])).address));
}

test("KV usage is read under its old name and its new one, in the middle of an upgrade", async () => {
  const old = (usage) => page(0, usage).replace("kv_cache", "gpu_cache");
  const pages = { [A]: old(0.995), [B]: page(0, 0.1) };
  using picker = await pickerOver(pages);
  expect((await picker.send([])).address).toBe(B);
  Object.assign(pages, { [A]: old(0.1), [B]: page(0, 0.995) });
  await picker.refresh();
  expect(picker.report().endpoints.map(({ kvUsage }) => kvUsage)).toEqual([0.1, 0.995]);
});

test("in a mixed pool, each pod is read as the engine that its label names", async () => {
  const labels = { [A]: { "inference.networking.k8s.io/engine-type": "sglang" } };
  using picker = await pickerOver(
    { [A]: "sglang:num_queue_reqs 0\nsglang:token_usage 0\n", [B]: page(30) },
    { labels },
  );
  expect(picker.report().endpoints.map(({ waiting }) => waiting)).toEqual([0, 30]);
  expect(await destinations(picker)).toEqual({ [A]: 4 });
});

test("a data-parallel pod whose first rank is idle does not look idle", async () => {
  const ranks = [0, 15, 15].map((waiting, rank) => page(waiting).replaceAll(" ", `{engine="${rank}"} `));
  using picker = await pickerOver({ [A]: ranks.join(""), [B]: page(1) });
  expect(picker.report().endpoints[0].waiting).toBe(30);
  expect(await destinations(picker)).toEqual({ [B]: 4 });
});

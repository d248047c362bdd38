import { expect, onTestFinished, test } from "bun:test";
import { chat, text, user } from "../../../test/harness/chat.ts";
import { eventually } from "../../../test/harness/process.ts";
import { ENGINE_NAMES } from "../../cluster/api/choices.ts";
import { SILENT } from "../../core/log.ts";
import { EventFeed } from "../../picker/cache/event-feed.ts";
import { PrefixIndex } from "../../picker/cache/prefix-index.ts";
import { ENGINES } from "../../picker/engines/engines.ts";
import { readLoad } from "../../picker/engines/load.ts";
import { startPod } from "./pod.ts";
import { idsOf, renderChat } from "./tokenizer.ts";

test.each(ENGINE_NAMES)("exports %s's series", async (engine) => {
  const pod = startPod({ name: "worker-0", engine });
  onTestFinished(pod.stop);
  const page = await (await fetch(`http://${pod.address}/metrics`, { proxy: false })).bytes();
  expect(readLoad(Buffer.from(page), ENGINES[engine].series)).toMatchObject({
    waiting: 0,
    running: 0,
    kvUsage: 0,
    cacheTokens: 32_768,
    blockSize: 16,
    model: "simulated",
    workerId: engine === "dynamo" ? "1186445869714687" : undefined,
  });
});

test("publishes its blocks, replays them, and can lose some", async () => {
  const pod = startPod({ name: "a" });
  const endpoint = { name: "a", address: pod.address, ip: "127.0.0.1", eventsPort: await pod.publish() };
  const ask = (seed) => chat(`http://${pod.address}`, [user(text(seed))]);
  await ask("early");

  const index = new PrefixIndex();
  const feed = new EventFeed({ transport: "zmq" }, index, SILENT);
  onTestFinished(() => {
    feed.close();
    return pod.stop();
  });
  index.setEndpoints([endpoint]);
  feed.setEndpoints([endpoint]);
  const cached = (seed) => {
    const tokens = idsOf(renderChat([user(text(seed))]));
    return index.lookup({ at: 0, model: "", cacheSalt: "", parts: [], tokens }).cachedTokens(endpoint);
  };
  await eventually(() => expect(cached("early")).toBe(192));

  pod.faults.dropEvents = true;
  await ask("lost");
  pod.faults.dropEvents = false;
  await ask("late");
  await eventually(() => expect(["early", "lost", "late"].map(cached)).toEqual([0, 0, 192]));
  expect(feed.health()).toMatchObject({ state: "receiving", dropped: { lost: 1 } });
});

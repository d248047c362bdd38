import { connect, type Socket } from "node:net";
import pLimit from "p-limit";
import { Invalid } from "../../lib/core/failure.ts";
import { ourProxy } from "./contenders.ts";
import { startEngines } from "./stage.ts";
import { megabytesOf } from "./usage.ts";

const STREAMS = 2000;
const SLOW_READERS = 200;
const COUNTS =
  /^(?:epp_proxy_open_requests|epp_proxy_held_bytes|inference_objective_running_requests|epp_endpoint_in_flight\w*)\b.* (\S+)$/gm;

/** Fails unless every count, the engines' too, returns to zero after each phase. */
export async function soakProxy(cancellations: number): Promise<void> {
  using engines = await startEngines(4);
  await using proxy = await ourProxy("").start(engines.addresses);
  const memory = (when: "now" | "peak" = "now"): string =>
    `${Math.round(megabytesOf(proxy.pid as number, when))} MB`;
  let serial = 0;

  function ask(): Socket {
    const body = `{"model":"bench","stream":true,"messages":[{"role":"user","content":"${`${serial++} `.repeat(100)}"}]}`;
    const socket = connect(Number(new URL(proxy.url).port), "127.0.0.1").on("error", () => {});
    socket.write(
      `POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    return socket;
  }

  async function until(what: string, holds: () => Promise<boolean>): Promise<void> {
    for (const deadline = Date.now() + 60_000; !(await holds()); await Bun.sleep(200))
      if (Date.now() > deadline)
        throw new Invalid(`${what} did not happen; ${await engines.openStreams()} streams are open`);
  }

  async function isIdle(): Promise<boolean> {
    const counts = [...(await (await fetch(`${proxy.url}/metrics`)).text()).matchAll(COUNTS)];
    return (
      counts.length > 1 && counts.every(([, count]) => count === "0") && (await engines.openStreams()) === 0
    );
  }

  async function hold(what: string, count: number, isRead: boolean): Promise<void> {
    const sockets = Array.from({ length: count }, () => (isRead ? ask().resume() : ask().pause()));
    await until(what, async () => (await engines.openStreams()) === count);
    for (const _ of [1, 2]) {
      await Bun.sleep(5000);
      console.log(`${count} ${what}: ${memory()}`);
    }
    for (const socket of sockets) socket.resetAndDestroy();
    await until("a return to zero", isIdle);
  }

  /** Every other client leaves as soon as it has asked, and the rest at their first chunk. */
  async function cancel(index: number): Promise<void> {
    const socket = ask();
    await new Promise((resolve) =>
      socket.once(index % 2 ? "data" : "connect", resolve).once("close", resolve),
    );
    if (index % 2 === 0) await Bun.sleep(1);
    socket.resetAndDestroy();
  }

  console.log(`at the start: ${memory()}`);
  await engines.setPace({ chunks: 1e6, gapMs: 500 });
  await hold("open streams", STREAMS, true);
  await engines.setPace({ chunks: 1e6, gapMs: 20, events: 300 });
  await hold("clients that read nothing", SLOW_READERS, false);
  await engines.setPace({ chunks: 1e6, gapMs: 100 });
  for (const fifth of [1, 2, 3, 4, 5]) {
    await pLimit(64).map(Array(cancellations / 5).keys(), cancel);
    await until("a return to zero", isIdle);
    console.log(`${(fifth * cancellations) / 5} cancellations: ${memory()}, every count at zero`);
  }
  console.log(`peak: ${memory("peak")}`);
}

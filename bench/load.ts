import type { Gateway } from "./gateway.ts";

/** Sends at a fixed rate whatever the answers do, so that a stall shows in the latencies. Returns them. */
export async function openLoop(gateway: Gateway, perSecond: number, seconds: number): Promise<number[]> {
  const latencies: Promise<number>[] = [];
  const startedAt = performance.now();
  while (latencies.length < perSecond * seconds) {
    const due = Math.min(seconds, (performance.now() - startedAt) / 1000) * perSecond;
    while (latencies.length < due) {
      const sentAt = performance.now();
      latencies.push(gateway.exchange().then((routedAt) => routedAt - sentAt));
    }
    await Bun.sleep(1);
  }
  return Promise.all(latencies);
}

/** Keeps a number of requests open at all times, to find the highest rate. Returns the latencies. */
export async function closedLoop(gateway: Gateway, concurrency: number, seconds: number): Promise<number[]> {
  const latencies: number[] = [];
  const deadline = performance.now() + 1000 * seconds;
  const client = async (): Promise<void> => {
    for (let sentAt = performance.now(); sentAt < deadline; sentAt = performance.now()) {
      latencies.push((await gateway.exchange()) - sentAt);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, client));
  return latencies;
}

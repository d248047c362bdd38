import pLimit from "p-limit";
import { percentile } from "../../lib/core/percentile.ts";
import { table } from "../../lib/ui/print/text.ts";
import { openLoop } from "../cost/load.ts";
import { alternate } from "../cost/measure.ts";
import { longChats, shortChats } from "../cost/traffic.ts";
import { type Engines, type RouterCommand, startRouter, timeToFirstChunk } from "./stage.ts";

const PACE = { chunks: 200, gapMs: 5 };

const CASES = [
  { name: "1k-token chats", traffic: () => shortChats(1000, 0), perSecond: 40, warmUp: 1500 },
  { name: "400 kB multi-turn chats", traffic: () => longChats(100_000), perSecond: 20, warmUp: 200 },
];

/** Whole-process CPU for a request, idle work included, and the time added to its first chunk. */
export async function compareRouters(
  routers: readonly RouterCommand[],
  engines: Engines,
  { rounds, seconds }: { rounds: number; seconds: number },
): Promise<void> {
  for (const { name, traffic, perSecond, warmUp } of CASES) {
    async function measure(
      router?: RouterCommand,
    ): Promise<Record<"cpuMs" | "p50" | "p99" | "megabytes", number>> {
      await using running = router && (await startRouter(router, engines));
      const next = traffic();
      const send = (): Promise<number> =>
        timeToFirstChunk(running?.url ?? (engines.urls[0] as string), next().body);
      await engines.setPace({ chunks: 5, gapMs: 1 });
      await pLimit(16).map(Array(router ? warmUp : 16), send);
      await engines.setPace(PACE);
      if (router) await openLoop(send, perSecond, 1);

      const before = running?.cpuSeconds() ?? 0;
      const waits = await openLoop(send, perSecond, router ? seconds : seconds / 2);
      const cpuMs = (1000 * ((running?.cpuSeconds() ?? 0) - before)) / waits.length;
      return {
        cpuMs,
        p50: percentile(waits, 50),
        p99: percentile(waits, 99),
        megabytes: running?.peakMegabytes() ?? 0,
      };
    }

    const [direct, ...figures] = await alternate(
      rounds,
      [undefined, ...routers].map((router) => () => measure(router)),
    );
    const rows = figures.map(({ cpuMs, p50, p99, megabytes }, index) => [
      routers[index]?.name ?? "",
      `${cpuMs.toFixed(1)} ms`,
      `${(p50 - (direct?.p50 ?? 0)).toFixed(1)} ms`,
      `${(p99 - (direct?.p99 ?? 0)).toFixed(1)} ms`,
      `${Math.round(megabytes)} MB`,
    ]);
    console.log(
      `${name}, ${engines.urls.length} pods, ${PACE.chunks} chunks ${PACE.gapMs} ms apart, at ${perSecond}/s`,
    );
    console.log(`${table([["", "CPU/REQUEST", "ADDED P50", "ADDED P99", "PEAK MEMORY"], ...rows])}\n`);
  }
}

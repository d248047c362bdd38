import { percentile } from "../../core/percentile.ts";
import { type SimulatedPod, startPod } from "../simulator/pod.ts";
import { seeded } from "../simulator/text.ts";
import { startDemoProxy } from "./demo-proxy.ts";
import { type ChatReply, type ChatScript, converse, type NextUrl, planConversations } from "./traffic.ts";

interface DemoOptions {
  /** How long new conversations keep starting. The last ones take a few seconds more. */
  durationMs: number;
  pods: number;
  onProgress(answered: number, total: number): void;
}

export interface Measured {
  requests: number;
  /** The share of prompt tokens that the pods found in their caches. */
  hitRate: number;
  ttftMs: Record<"p50" | "p90" | "p99", number>;
  /** Each pod's share of the requests. */
  shares: number[];
}

export interface Comparison {
  simulated: true;
  picker: Measured;
  roundRobin: Measured;
}

/** Plays the same conversations, at the same time, against two identical pools. */
export async function runDemo({ durationMs, pods, onProgress }: DemoOptions): Promise<Comparison> {
  const conversations = planConversations(seeded("demo"), durationMs);
  const startPool = (): SimulatedPod[] =>
    Array.from({ length: pods }, (_, pod) => startPod({ name: `pod-${pod + 1}` }));
  const [picked, rotated] = [startPool(), startPool()];

  const proxy = startDemoProxy(
    picked.map(({ address }) => ({ address })),
    { poolName: "demo" },
  );
  let turn = 0;
  const inTurn: NextUrl = () => `http://${rotated[turn++ % pods]?.address}`;

  const total = 2 * conversations.reduce((sum, { turns }) => sum + turns.length, 0);
  let answered = 0;
  const onReply = (): void => onProgress(++answered, total);
  try {
    await proxy.picker.refresh();
    const [withPicker, withRoundRobin] = await Promise.all([
      measure(conversations, picked, () => proxy.url, onReply),
      measure(conversations, rotated, inTurn, onReply),
    ]);
    return { simulated: true, picker: withPicker, roundRobin: withRoundRobin };
  } finally {
    await proxy.close(0);
    await Promise.all([...picked, ...rotated].map((pod) => pod.stop()));
  }
}

async function measure(
  conversations: readonly ChatScript[],
  pool: readonly SimulatedPod[],
  nextUrl: NextUrl,
  onReply: () => void,
): Promise<Measured> {
  const waits: number[] = [];
  let promptTokens = 0;
  let cachedTokens = 0;

  function record(reply: ChatReply, waitedMs: number): void {
    waits.push(waitedMs);
    promptTokens += reply.promptTokens;
    cachedTokens += reply.cachedTokens;
    onReply();
  }

  await Promise.all(conversations.map((conversation) => converse(conversation, nextUrl, record)));
  return {
    requests: waits.length,
    hitRate: cachedTokens / promptTokens,
    ttftMs: { p50: percentile(waits, 50), p90: percentile(waits, 90), p99: percentile(waits, 99) },
    shares: pool.map(({ engine }) => engine.totals.finished / waits.length),
  };
}

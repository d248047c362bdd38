// Sends a trace to a real URL, in real time.
import { type Served, tpotOf } from "../../lib/simulation/replay/results.ts";
import { type Arrival, promptBlocksOf, type Trace } from "../../lib/simulation/replay/trace.ts";
import { seeded } from "../../lib/simulation/simulator/text.ts";

export const FULL_POOL = 16;

export interface Prompting {
  model: string;
  /** Each is one token. */
  vocabulary: readonly string[];
  /** Traces with different salts share no prefix. */
  salt: string;
}

export interface Timed {
  atMs: number;
  outputTokens: number;
  body: string;
}

/** A smaller pool gets its share of Mooncake's conversations, whole. They part at the second block. */
export function shareOf(trace: Trace, pods: number, firstPod = 0): Trace {
  const isKept = ({ blocks, at }: Arrival): boolean => {
    const pod = Bun.hash.crc32(String(blocks[1] ?? at)) % FULL_POOL;
    return pod >= firstPod && pod < firstPod + pods;
  };
  return { ...trace, arrivals: trace.arrivals.filter(isKept) };
}

export function requestsOf(
  { arrivals, blockSize }: Trace,
  speed: number,
  { model, vocabulary, salt }: Prompting,
): Timed[] {
  const text = (seed: string, tokens: number): string => {
    const random = seeded(`${salt} ${seed}`);
    return Array.from(
      { length: tokens },
      () => ` ${vocabulary[Math.floor(random() * vocabulary.length)]}`,
    ).join("");
  };
  const texts = new Map<number, string>();
  const textOf = (id: number): string => texts.getOrInsertComputed(id, () => text(String(id), blockSize));
  const first = (arrivals[0] as Arrival).at;
  return arrivals.map((arrival, serial) => {
    const { at, promptTokens, outputTokens } = arrival;
    const whole = Array.from(promptBlocksOf(arrival, blockSize), textOf).join("");
    const body = JSON.stringify({
      model,
      stream: true,
      stream_options: { include_usage: true },
      max_tokens: outputTokens,
      ignore_eos: true,
      messages: [
        { role: "user", content: (whole + text(`rest ${serial}`, promptTokens % blockSize)).trim() },
      ],
    });
    return { atMs: (at - first) / speed, outputTokens, body };
  });
}

export function play(url: string, requests: readonly Timed[]): Promise<Served[]> {
  return Promise.all(requests.map((request) => send(url, request)));
}

async function send(url: string, { atMs, outputTokens, body }: Timed): Promise<Served> {
  await Bun.sleep(atMs);
  const sentAt = performance.now();
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body, proxy: false });
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  const chunks: Uint8Array[] = [];
  let ttftMs = 0;
  for await (const chunk of response.body ?? []) {
    ttftMs ||= performance.now() - sentAt;
    chunks.push(chunk);
  }
  const totalMs = performance.now() - sentAt;
  const text = Buffer.concat(chunks).toString();
  if (!text.includes("[DONE]")) throw new Error(`a reply was cut off: ${text.slice(-200)}`);
  const usage = (field: string): number => Number(text.match(new RegExp(`"${field}":(\\d+)`))?.[1] ?? 0);
  return {
    ttftMs,
    tpotMs: tpotOf({ ttftMs, totalMs }, outputTokens),
    totalMs,
    promptTokens: usage("prompt_tokens"),
    cachedTokens: usage("cached_tokens"),
  };
}

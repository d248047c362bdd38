import { linesOf } from "../../core/streams.ts";
import { SIMULATED_MODEL } from "../simulator/pod.ts";
import { between, type Random, words } from "../simulator/text.ts";

const CONVERSATIONS_PER_SECOND = 6;
const ASSISTANTS = 4;
const SYSTEM_PROMPT_TOKENS = 600;

export interface ChatScript {
  startsAtMs: number;
  systemPrompt: string;
  turns: { text: string; replyTokens: number; pauseMs: number }[];
}

export interface ChatReply {
  text: string;
  firstTokenAt: number;
  promptTokens: number;
  cachedTokens: number;
}

/** Gives the URL for the next request. */
export type NextUrl = () => string | Promise<string>;

/** People who each paste a document into one of a few assistants, and then ask about it. */
export function conversationsFrom(random: Random): (withinMs: number) => ChatScript {
  const text = (low: number, high: number): string => words(random, between(random, low, high)).join(" ");
  const systemPrompts = Array.from({ length: ASSISTANTS }, () =>
    text(SYSTEM_PROMPT_TOKENS, SYSTEM_PROMPT_TOKENS),
  );
  return (withinMs) => ({
    startsAtMs: random() * withinMs,
    systemPrompt: systemPrompts[between(random, 0, ASSISTANTS - 1)] as string,
    turns: Array.from({ length: between(random, 4, 6) }, (_, turn) => ({
      text: turn === 0 ? text(500, 2500) : text(20, 80),
      replyTokens: between(random, 20, 40),
      pauseMs: turn === 0 ? 0 : between(random, 200, 600),
    })),
  });
}

export function planConversations(random: Random, durationMs: number): ChatScript[] {
  const next = conversationsFrom(random);
  return Array.from({ length: Math.ceil((CONVERSATIONS_PER_SECOND * durationMs) / 1000) }, () =>
    next(durationMs),
  );
}

/** Plays one conversation, each turn with all that was said before it. */
export async function converse(
  { startsAtMs, systemPrompt, turns }: ChatScript,
  nextUrl: NextUrl,
  onReply: (reply: ChatReply, waitedMs: number) => void,
): Promise<void> {
  await Bun.sleep(startsAtMs);
  const messages = [{ role: "system", content: systemPrompt }];
  for (const { text, replyTokens, pauseMs } of turns) {
    await Bun.sleep(pauseMs);
    messages.push({ role: "user", content: text });
    const body = JSON.stringify({ model: SIMULATED_MODEL, messages, max_tokens: replyTokens, stream: true });
    const sentAt = performance.now();
    const reply = await streamChat(await nextUrl(), body);
    messages.push({ role: "assistant", content: reply.text });
    onReply(reply, reply.firstTokenAt - sentAt);
  }
}

/** Sends a streaming chat request, and reads its events to the end. */
async function streamChat(url: string, body: string): Promise<ChatReply> {
  const response = await fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
    proxy: false,
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  const reply: ChatReply = { text: "", firstTokenAt: 0, promptTokens: 0, cachedTokens: 0 };
  for await (const line of linesOf(response)) {
    if (!line.startsWith("data: {")) continue;
    reply.firstTokenAt ||= performance.now();
    const { choices, usage } = JSON.parse(line.slice("data: ".length));
    reply.text += choices[0]?.delta.content ?? "";
    reply.promptTokens = usage?.prompt_tokens ?? 0;
    reply.cachedTokens = usage?.prompt_tokens_details.cached_tokens ?? 0;
  }
  return reply;
}

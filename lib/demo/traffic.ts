import { between, type Random, words } from "../simulator/text.ts";
import { linesOf } from "../streams.ts";

const CONVERSATIONS_PER_SECOND = 6;
const ASSISTANTS = 4;
const SYSTEM_PROMPT_TOKENS = 600;

export interface Conversation {
  startsAtMs: number;
  systemPrompt: string;
  turns: { text: string; replyTokens: number; pauseMs: number }[];
}

export interface Reply {
  text: string;
  firstTokenAt: number;
  promptTokens: number;
  cachedTokens: number;
}

/** People who each paste a document into one of a few assistants, and then ask about it. */
export function planConversations(random: Random, durationMs: number): Conversation[] {
  const text = (low: number, high: number): string => words(random, between(random, low, high)).join(" ");
  const systemPrompts = Array.from({ length: ASSISTANTS }, () =>
    text(SYSTEM_PROMPT_TOKENS, SYSTEM_PROMPT_TOKENS),
  );
  return Array.from({ length: Math.ceil((CONVERSATIONS_PER_SECOND * durationMs) / 1000) }, () => ({
    startsAtMs: random() * durationMs,
    systemPrompt: systemPrompts[between(random, 0, ASSISTANTS - 1)] as string,
    turns: Array.from({ length: between(random, 4, 6) }, (_, turn) => ({
      text: turn === 0 ? text(500, 2500) : text(20, 80),
      replyTokens: between(random, 20, 40),
      pauseMs: turn === 0 ? 0 : between(random, 200, 600),
    })),
  }));
}

/** Sends a streaming chat request, and reads its events to the end. */
export async function streamChat(url: string, body: string): Promise<Reply> {
  const response = await fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
    proxy: false,
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  const reply: Reply = { text: "", firstTokenAt: 0, promptTokens: 0, cachedTokens: 0 };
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

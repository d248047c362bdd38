import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../cluster.ts";

/** Gives the body of the next request. */
export type Traffic = () => Buffer;

const BYTES_PER_TOKEN = 4;
const TURN_TOKENS = 500;
const CONVERSATIONS = 8;

/** Real words at their real frequencies, since a tokenizer's speed depends on both. */
const WORDS: string[] = [...new Bun.Glob("docs/**/*.md").scanSync(ROOT)].flatMap(
  (file) => readFileSync(join(ROOT, file), "utf8").match(/\b[A-Za-z]+\b[.,]?/g) ?? [],
);

/** Made once, so that the load's own process has time to send it. Any two cuts of it differ. */
const PROSE: string = Array.from(
  { length: 1_000_000 },
  () => WORDS[Math.floor(Math.random() * WORDS.length)],
).join(" ");

let serial = 0;

function message(role: string, tokens: number): string {
  const start = Math.floor(Math.random() * (PROSE.length - tokens * BYTES_PER_TOKEN));
  return `{"role":"${role}","content":"[${serial++}] ${PROSE.slice(start, start + tokens * BYTES_PER_TOKEN)}"}`;
}

function bodyOf(earlier: string, last: string): Buffer {
  return Buffer.from(`{"model":"bench","stream":true,"messages":[${earlier}${last}]}`);
}

/** A quarter of each prompt is a shared system prompt, and the rest is new. */
export function shortChats(tokens: number): Traffic {
  const system = `${message("system", tokens / 4)},`;
  return () => bodyOf(system, message("user", (3 * tokens) / 4));
}

/** Prompts that share nothing. */
export function coldPrompts(tokens: number): Traffic {
  return () => bodyOf("", message("user", tokens));
}

/**
 * Conversations of about this length take turns, and each turn adds 1,000 new tokens. One that has grown
 * by a fifth goes back to its first nine tenths, as when a user edits a message.
 */
export function longChats(tokens: number): Traffic {
  const turn = (): string => `${message("user", TURN_TOKENS)},${message("assistant", TURN_TOKENS)},`;
  const chats = Array.from({ length: CONVERSATIONS }, () => {
    const opening = Array.from({ length: (0.9 * tokens) / (2 * TURN_TOKENS) }, turn).join("");
    return { opening, history: opening };
  });
  let next = 0;
  return () => {
    const chat = chats[next++ % CONVERSATIONS] as (typeof chats)[number];
    if (chat.history.length > 1.1 * tokens * BYTES_PER_TOKEN) chat.history = chat.opening;
    const [earlier, question] = [chat.history, message("user", TURN_TOKENS)];
    chat.history += `${question},${message("assistant", TURN_TOKENS)},`;
    return bodyOf(earlier, question);
  };
}

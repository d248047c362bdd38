import { between, type Random, words } from "../../lib/simulation/simulator/text.ts";

const OPEN_CONVERSATIONS = { short: 200, long: 30 };
/** About 100,000 tokens, since a made-up word takes several. */
const LONG_DOCUMENT_WORDS = 55_000;
const SYSTEM_PROMPTS = 8;
const MAX_TURNS = 12;
const SHARE_WITH_DOCUMENT = 0.03;

export interface Chat {
  model: string;
  stream: boolean;
  messages: { role: string; content: string }[];
}

/** Endless turns of many conversations. A few begin with a document of up to 50,000 words, or all with a long one. */
export function* conversations(random: Random, areLong: boolean): Generator<Chat, never> {
  // Some words are new each time, as names and numbers are, so no cache of words can stay small by luck.
  const text = (count: number): string =>
    words(random, count)
      .map((word, i) => (i % 20 === 0 ? word + words(random, 2).join("") : word))
      .join(" ");
  const systems = Array.from({ length: SYSTEM_PROMPTS }, () => text(1000));
  const open: Chat["messages"][] = [];
  for (;;) {
    const slot = between(random, 0, (areLong ? OPEN_CONVERSATIONS.long : OPEN_CONVERSATIONS.short) - 1);
    const before = open[slot];
    const isNew = !before || before.length >= 2 * MAX_TURNS;
    const history = isNew
      ? [{ role: "system", content: systems[between(random, 0, SYSTEM_PROMPTS - 1)] as string }]
      : [...before, { role: "assistant", content: text(100) }];
    const length =
      isNew && random() < SHARE_WITH_DOCUMENT ? between(random, 10_000, 50_000) : between(random, 20, 200);
    const messages = [
      ...history,
      { role: "user", content: text(isNew && areLong ? LONG_DOCUMENT_WORDS : length) },
    ];
    open[slot] = messages;
    yield { model: "soak", stream: true, messages };
  }
}

import type { EventsError } from "../../../../picker/cache/events.ts";
import { type Check, SKIP } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { firstFew, whenReported } from "../signals.ts";

interface Effect {
  message: string;
  advice: string;
  causedBy: string[];
}

const EFFECTS: Partial<Record<EventsError["reason"], Effect>> = {
  "block-size": {
    message: "Cache events are dropped for their block size, so cache routing rests on estimates",
    advice: "set spec.blockSize to the engine's",
    causedBy: ["EPP406"],
  },
  "unknown-publisher": {
    message: "Cache events come from workers that match no pod, so they are dropped",
    advice: "set DYN_DISCOVERY_BACKEND=kubernetes on the workers",
    causedBy: ["EPP424", "EPP423", "EPP422", "EPP802"],
  },
  unconfirmed: {
    message:
      "Cache events often do not match the prompts that were sent, so the picker and the engine tokenize differently",
    advice:
      "pin the engine's own tokenizer in spec.tokenizer.name, and check that the engine does not override its chat template",
    causedBy: ["EPP3", "EPP406"],
  },
  "rank-ignored": {
    message: "Requests do not reach the data-parallel rank that holds their prompt, so they recompute it",
    advice:
      "have the gateway pass X-data-parallel-rank on, use vLLM 0.33 or later for the Responses API, or give each rank a port",
    causedBy: [],
  },
  "index-full": {
    message: "The prefix index is full, so it forgets blocks that the pods still hold",
    advice: "raise maxBlocks of the prefix-cache plugin, and the picker's memory with it",
    causedBy: [],
  },
};

const UNREADABLE: Effect = {
  message: "Cache events cannot be read, so cache routing rests on estimates",
  advice: "check that the port is the engine's KV event publisher",
  causedBy: ["EPP401"],
};

export const eventsUsed: Check = {
  code: "EPP803",
  severity: "warning",
  claim: "The picker can use the cache events that it gets",
  explanation:
    "Events can arrive and be of no use: their blocks have another size, their worker matches no pod, or their tokens are often not those of the prompts that the picker sent. Some drops are normal, such as for a parent block that was stored before the picker started, and are not reported. Only this picker shows this.",
  run: whenReported((report) => {
    if (report.events.state === "off") return SKIP;
    const troubled = [...report.endpoints, { name: "the pool", events: report.events }].flatMap(
      ({ name, events: { trouble } }) => {
        const isUnreadable = trouble?.reason === "malformed" || trouble?.reason === "too-large";
        const effect = isUnreadable
          ? UNREADABLE
          : Object.entries(EFFECTS).find(([reason]) => reason === trouble?.reason)?.[1];
        return effect ? [{ effect, seen: `${name}: ${trouble?.message}` }] : [];
      },
    );
    return [...Map.groupBy(troubled, ({ effect }) => effect)].map(
      ([{ message, advice, causedBy }, alike]) => ({
        message,
        causedBy,
        evidence: firstFew(alike.map(({ seen }) => seen)),
        fix: [byHand(advice)],
      }),
    );
  }),
};

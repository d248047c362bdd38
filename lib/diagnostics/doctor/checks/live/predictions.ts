import { type Check, type Fault, PASS, SKIP, unknown } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { firstFew, whenReported } from "../signals.ts";

const EFFECTS: Record<string, { message: string; cause: string; advice: string }> = {
  "prompt-tokens": {
    message: "The picker tokenizes prompts differently from the engine, so cache routing rests on estimates",
    cause:
      "Probably another tokenizer or chat template, or a kind of request that the engine renders its own way",
    advice:
      "pin the engine's own tokenizer in spec.tokenizer.name, and check that the engine does not override its chat template",
  },
  "fewer-hits": {
    message:
      "The pods find fewer cache hits than the picker predicts, so it sends requests after caches that are gone",
    cause: "Probably prefix caching is off, or other traffic evicts blocks that no cache event reports",
    advice:
      "turn on the engine's prefix caching and its cache events, and send all traffic through the picker",
  },
  "more-hits": {
    message: "The pods find more cache hits than the picker predicts, so it misses chances to reuse a cache",
    cause:
      "Probably the engine drops or rewrites the start of the prompt, or the picker has only just started",
    advice: "if it lasts, check the picker's tokenizer and chat template against the engine's",
  },
};

export const predictions: Check = {
  code: "EPP809",
  severity: "warning",
  claim: "The engines confirm the picker's cache predictions",
  explanation:
    "The picker compares its recent predictions with each response's usage and with the engine's own hit counters. It is a warning when the hit rates are 25 points apart, or a fifth of tokenized prompts have another length by the engine's count. Without cache events the picker does not know of cached replies, so a somewhat higher actual rate is not reported. Only this picker shows this.",
  causedBy: ["EPP3", "EPP406", "EPP409", "EPP803"],
  run: whenReported((report) => {
    const audited = report.endpoints.flatMap(({ name, audit }) => (audit ? { name, ...audit } : []));
    if (audited.length === 0) return SKIP;
    if (audited.every(({ actualHitRate, miscountRate }) => (actualHitRate ?? miscountRate) === undefined))
      return unknown("no engine has yet reported its usage or its cache hits");
    const faults = Object.entries(EFFECTS).flatMap(([reason, { message, cause, advice }]): Fault[] => {
      const seen = audited.flatMap(({ name, trouble }) =>
        trouble?.reason === reason ? `${name}: ${trouble.message}` : [],
      );
      return seen.length > 0
        ? [{ message, cause, inferred: true, evidence: firstFew(seen), fix: [byHand(advice)] }]
        : [];
    });
    return faults.length > 0 ? faults : PASS;
  }),
};

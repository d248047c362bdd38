import { count } from "../../../../core/words.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { type Check, PASS, SKIP, unknown } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { parametersOf } from "../engine/plugins.ts";
import { lookupsOf, MIN_REQUESTS, noEvidence } from "../signals.ts";

/** Every conversation's first request misses, so fewer would judge sooner but blame a cold cache. */
const MIN_PROMPTS = 5 * MIN_REQUESTS;
const MIN_HIT_RATE = 0.01;

export const cacheHits: Check = {
  code: "EPP804",
  severity: "info",
  claim: "Cache routing finds prompts that a pod already holds",
  explanation:
    "This check tests all that cache routing needs: tokenizer, block size and events. Under 1% of hits after 100 requests means that one of those is broken, or only that no two prompts start alike. doctor cannot tell which, so it is a note unless another check names a cause.",
  causedBy: ["EPP3", "EPP406", "EPP407", "EPP408", "EPP409", "EPP42", "EPP802", "EPP803"],
  run(snapshot) {
    if (!parametersOf("prefix-cache", snapshot)) return SKIP;
    const report = objectOf(snapshot.report);
    const { hit, miss } = lookupsOf(snapshot);
    const [hits, total] = report
      ? [report.prefix.cachedTokens, report.prefix.promptTokens]
      : [hit, hit + miss];
    if (hits > 0 && hits >= MIN_HIT_RATE * total) return PASS;
    const requests = report
      ? Object.values(report.prefix.requestsByLevel).reduce((sum, count) => sum + count, 0)
      : total;
    if (requests < MIN_PROMPTS)
      return report
        ? unknown(`the picker has seen ${count(requests, "prompt")}, too few to tell`)
        : noEvidence(snapshot);
    return {
      inferred: true,
      message: "Cache routing finds almost no hits, so it saves nothing",
      evidence: [
        report
          ? `${hits} of ${total} prompt tokens were believed cached, over ${requests} requests`
          : `${hits} of ${total} lookups in the prefix index were hits`,
      ],
      fix: [
        byHand(
          "if prompts do share a beginning, move what varies, such as a time or a user's name, behind it",
        ),
      ],
    };
  },
};

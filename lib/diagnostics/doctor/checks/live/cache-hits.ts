import { count } from "../../../../core/words.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { type Check, PASS, SKIP, unknown } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { parametersOf } from "../engine/plugins.ts";
import { ENOUGH_REQUESTS, lookupsOf, noEvidence } from "../signals.ts";

/** The first request of every conversation misses. */
const ENOUGH_TO_REPEAT = 5 * ENOUGH_REQUESTS;
const LEAST_HIT_RATE = 0.01;

export const cacheHits: Check = {
  code: "EPP804",
  severity: "info",
  claim: "Cache routing finds prompts that a pod already holds",
  explanation:
    "This is the test of the whole chain: tokenizer, block size and events. Under 1% of hits after 100 requests means that a link is broken, or only that no two prompts start alike. That cannot be told from here, so it is a note unless another check names a cause.",
  causedBy: ["EPP3", "EPP406", "EPP407", "EPP408", "EPP409", "EPP42", "EPP802", "EPP803"],
  run(snapshot) {
    if (!parametersOf("prefix-cache", snapshot)) return SKIP;
    const report = objectOf(snapshot.report);
    const { hit, miss } = lookupsOf(snapshot);
    const [hits, total] = report
      ? [report.prefix.cachedTokens, report.prefix.promptTokens]
      : [hit, hit + miss];
    if (hits > 0 && hits >= LEAST_HIT_RATE * total) return PASS;
    const requests = report
      ? Object.values(report.prefix.requestsByLevel).reduce((sum, count) => sum + count, 0)
      : total;
    if (requests < ENOUGH_TO_REPEAT)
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

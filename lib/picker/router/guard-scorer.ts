import { messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import { abstain, type Score } from "../scheduler/plugin.ts";
import { labelLimiter } from "./metrics/registry.ts";

const MAX_REASONS = 20;

/** An embedder's scorer that throws or answers out of shape abstains, so that its fault fails no request. */
export function guardScorer(scorer: string, score: Score, logger: Logger): Score {
  const boundedReason = labelLimiter(MAX_REASONS);
  let hasFailed = false;
  return (request, endpoints) => {
    try {
      const answer = score(request, endpoints);
      if (Array.isArray(answer) && answer.length === endpoints.length) return answer;
      if (!Array.isArray(answer) && typeof answer?.abstained === "string")
        return abstain(...boundedReason(answer.abstained));
      throw new Error(
        "return a list with a score for each endpoint, or { abstained: reason }, and no promise",
      );
    } catch (error) {
      if (!hasFailed) logger.error({ scorer, error: messageOf(error) }, "a scorer failed, so it abstains");
      hasFailed = true;
      return abstain("failed");
    }
  };
}

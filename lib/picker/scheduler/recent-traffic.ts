import { DecayingSum } from "../../core/decaying-sum.ts";

/** Longer is steadier, and slower to follow a change. From 40 to 60 s the routing benchmark is level. */
const ARRIVALS_MS = 40_000;
/** Replies take longer to end than to begin, and their lengths vary widely. */
const REPLIES_MS = 300_000;

/** What an endpoint has been sent lately, which is the best guess at what it will be sent next. */
export class RecentTraffic {
  readonly requests: DecayingSum = new DecayingSum(ARRIVALS_MS);
  readonly promptTokens: DecayingSum = new DecayingSum(ARRIVALS_MS);
  /** In the units of `prefillWork`. */
  readonly prefillWork: DecayingSum = new DecayingSum(ARRIVALS_MS);
  readonly replies: DecayingSum = new DecayingSum(REPLIES_MS);
  readonly outputTokens: DecayingSum = new DecayingSum(REPLIES_MS);
}

import { type EngineTotals, timelyFirstTokens } from "../../engines/load.ts";
import type { EndpointReport } from "../../report/report.ts";
import { RecentRatio } from "./recent-ratio.ts";
import { classOf, type RequestResult } from "./result.ts";

const WINDOW = 50;
/** A rate or a mean of fewer requests would mostly show their luck. */
const MIN_REQUESTS = 4.5;

/** What came back from one endpoint, for people to read. No plugin uses it. */
export class ResponseStats {
  #total = 0;
  readonly #errors: Record<string, number> = {};
  readonly #errorRate = new RecentRatio(WINDOW);
  readonly #rejectionRate = new RecentRatio(WINDOW);
  readonly #timed = { firstToken: new RecentRatio(WINDOW), interToken: new RecentRatio(WINDOW) };
  /** For requests that the picker cannot time: those that are not streamed, or whose response it does not see. */
  readonly #reported = { firstToken: new RecentRatio(WINDOW), interToken: new RecentRatio(WINDOW) };

  add(
    result: RequestResult,
    { ttftMs, interTokenMs }: { ttftMs?: number; interTokenMs?: number } = {},
  ): void {
    if (result === "unobserved") return;
    this.#total++;
    const failureClass = result === "ok" ? undefined : classOf(result);
    if (failureClass) this.#errors[result] = (this.#errors[result] ?? 0) + 1;
    this.#errorRate.age().add(Number(failureClass === "error"));
    this.#rejectionRate.age().add(Number(failureClass === "rejected"));
    if (failureClass) return;
    const { firstToken, interToken } = this.#timed;
    firstToken.age();
    interToken.age();
    if (ttftMs !== undefined) firstToken.add(ttftMs);
    if (interTokenMs !== undefined) interToken.add(interTokenMs);
  }

  /** Adds the increase in the engine's counters since the previous read. */
  addTotals(totals: EngineTotals): void {
    const { firstTokens = 0, interTokens = 0, interTokenSeconds = 0 } = totals;
    const { count, seconds } = timelyFirstTokens(totals);
    this.#reported.firstToken.age(firstTokens).add(1000 * seconds, count, count);
    this.#reported.interToken.age(firstTokens).add(1000 * interTokenSeconds, interTokens, firstTokens);
  }

  report(): NonNullable<EndpointReport["responses"]> {
    const known = (ratio: RecentRatio): number | undefined =>
      ratio.count >= MIN_REQUESTS ? ratio.value : undefined;
    return {
      total: this.#total,
      errors: { ...this.#errors },
      errorRate: known(this.#errorRate),
      rejectionRate: known(this.#rejectionRate),
      ttftMs: known(this.#timed.firstToken) ?? known(this.#reported.firstToken),
      interTokenMs: known(this.#timed.interToken) ?? known(this.#reported.interToken),
    };
  }
}

import { percent } from "../../../core/words.ts";
import type { EngineTotals } from "../../engines/load.ts";
import type { Outcome } from "../../pick.ts";
import type { EndpointReport, ErrorInfo, PrefixLevel } from "../../report/report.ts";
import { RecentRatio } from "./recent-ratio.ts";

/** Requests compared. More gives fewer false alarms, and shows a fix later. */
const WINDOW = 100;
const MIN_REQUESTS = 16;
/** Eviction races and cached replies explain smaller gaps between the hit rates. */
const MAX_HIT_GAP = 0.25;
const MAX_MISCOUNT_RATE = 0.2;
/** A count that is off by this factor comes from other text than the engine's, not from a marker or two. */
const GROSS_MISCOUNT = 2;

export interface Prediction {
  level: PrefixLevel;
  promptTokens: number;
  cachedTokens: number;
  /** The tokenizer's count, even while its tokens are not used. */
  countedTokens: number | undefined;
}

/** Compares the picker's cache predictions for one endpoint with what its engine reported. */
export class PredictionAudit {
  trouble: ErrorInfo | undefined;
  readonly #predicted = new RecentRatio(WINDOW);
  readonly #byEvents = new RecentRatio(WINDOW);
  /** Of the responses whose usage gave cached tokens. */
  readonly #usage = { predicted: new RecentRatio(WINDOW), actual: new RecentRatio(WINDOW) };
  readonly #counters = new RecentRatio(WINDOW);
  readonly #miscounts = new RecentRatio(WINDOW);
  readonly #grossMiscounts = new RecentRatio(WINDOW);
  #reportsCached = false;

  get hasCounts(): boolean {
    return this.#grossMiscounts.count >= MIN_REQUESTS;
  }

  /** Most tokenized prompts are far from the engine's, so their text is the better guide. */
  get distrustsTokens(): boolean {
    return this.hasCounts && (this.#grossMiscounts.value ?? 0) > 0.5;
  }

  /** Takes a request that the engine computed. */
  add({ level, promptTokens, cachedTokens, countedTokens }: Prediction, usage: Outcome["usage"]): void {
    for (const ratio of [this.#usage.predicted, this.#usage.actual, this.#counters]) ratio.age();
    this.#predicted.age().add(cachedTokens, promptTokens);
    this.#byEvents.age().add(Number(level === "events"));
    const actualTokens = usage?.inputTokens;
    if (!actualTokens) return;
    // Some releases of vLLM leave the figure out when it is 0.
    this.#reportsCached ||= usage.cachedTokens !== undefined;
    if (this.#reportsCached) {
      this.#usage.predicted.add((cachedTokens / promptTokens) * actualTokens, actualTokens);
      this.#usage.actual.add(usage.cachedTokens ?? 0, actualTokens);
    }
    if (countedTokens === undefined) return;
    const factor = Math.max(countedTokens / actualTokens, actualTokens / countedTokens);
    this.#miscounts.age().add(Number(factor > 1));
    this.#grossMiscounts.age().add(Number(factor > GROSS_MISCOUNT));
  }

  /** Adds the increase in the engine's counters since the previous read. */
  addTotals({ cacheHitTokens = 0, offloadedHitTokens = 0, cacheQueryTokens = 0 }: EngineTotals): void {
    this.#counters.add(cacheHitTokens + offloadedHitTokens, cacheQueryTokens);
  }

  /** Updates `trouble`. Once found, it stays until the figures are well within their limits. */
  review(): void {
    const slack = (reason: string): number => (this.trouble?.reason === reason ? 0.5 : 1);
    const { predicted = 0, actual, requests } = this.#hitRates();
    const miscounts = this.hasCounts ? (this.#miscounts.value ?? 0) : 0;
    const gap = actual !== undefined && requests >= MIN_REQUESTS ? predicted - actual : 0;
    // Without events the picker knows nothing of the replies that a pod has cached, and so expects too little.
    const expectsAll = (this.#byEvents.value ?? 0) > 0.5 || predicted < (actual ?? 0) / 3;
    const rates = `the picker predicted ${percent(predicted)} cache hits and the engine found ${percent(actual ?? 0)}`;
    if (miscounts >= MAX_MISCOUNT_RATE * slack("prompt-tokens")) {
      const message = `the engine counts other tokens than the picker in ${percent(miscounts)} of prompts`;
      this.trouble = { reason: "prompt-tokens", message };
    } else if (gap >= MAX_HIT_GAP * slack("fewer-hits"))
      this.trouble = { reason: "fewer-hits", message: rates };
    else if (expectsAll && -gap >= MAX_HIT_GAP * slack("more-hits"))
      this.trouble = { reason: "more-hits", message: rates };
    else this.trouble = undefined;
  }

  report(): NonNullable<EndpointReport["audit"]> {
    const { predicted, actual } = this.#hitRates();
    return {
      predictedHitRate: predicted,
      actualHitRate: actual,
      miscountRate: this.#miscounts.value,
      trouble: this.trouble,
    };
  }

  /** The counters cover every request, but also other senders'. Usage is exact, but few responses may have it. */
  #hitRates(): { predicted?: number; actual?: number; requests: number } {
    const { predicted, actual } = this.#usage;
    const volume = this.#counters.whole / this.#predicted.whole;
    const hasCounters = volume > 1 / 2 && volume < 2;
    // The Responses API always has the field, so a 0 there may only mean that the engine does not fill it in.
    const prefersUsage = actual.count >= this.#predicted.count / 2 && Boolean(actual.value);
    if (actual.count > 0 && (prefersUsage || !hasCounters))
      return { predicted: predicted.value, actual: actual.value, requests: actual.count };
    const requests = hasCounters ? this.#predicted.count : 0;
    return { predicted: this.#predicted.value, actual: this.#counters.value, requests };
  }
}

import { Invalid } from "../../core/failure.ts";
import { Dispatcher } from "../../picker/pool/dispatcher.ts";
import { TrackedEndpoint } from "../../picker/pool/endpoint.ts";
import { TOTALS_PERIOD_MS } from "../../picker/pool/scraper.ts";
import { resolveOptions } from "../../picker/router/options.ts";
import { BlockIndex } from "./block-index.ts";
import type { PodModel } from "./engine-model.ts";
import type { CreatePolicy, Policy } from "./policies.ts";
import type { Served } from "./results.ts";
import { Timeline } from "./timeline.ts";
import { type Arrival, promptBlocksOf, type Trace } from "./trace.ts";
import { VirtualPod } from "./virtual-pod.ts";

/** How late the picker learns things, in milliseconds. */
const DELAYS = { scrapePeriod: 50, quietScrapePeriod: 1000, scrape: 10, event: 20, response: 1 } as const;

export interface Scenario {
  trace: Trace;
  /** Every request must fit in the cache of every pod. */
  fleet: readonly PodModel[];
  /** 2 replays in half the recorded time. */
  speed: number;
  /** Told the share of the requests that have been answered. */
  onProgress?(scenario: Scenario, share: number): void;
}

/**
 * Runs the picker's own scheduler and index over simulated engines, in virtual time. It yields each request when
 * its reply has ended, so a caller can show progress, or stop once it has its answer.
 */
export function* replay(scenario: Scenario, createPolicy: CreatePolicy): Generator<Served> {
  const { arrivals } = scenario.trace;
  const pool = new VirtualPool(scenario, createPolicy(scenario.fleet));
  const first = (arrivals[0] as Arrival).at;
  let sent = 0;
  const answered = (): Served[] => {
    scenario.onProgress?.(scenario, (sent - pool.open) / arrivals.length);
    return pool.served.splice(0);
  };
  for (const arrival of arrivals) {
    pool.nextArrivalAt = (arrival.at - first) / scenario.speed;
    pool.time.runUntil(pool.nextArrivalAt);
    pool.send(arrival);
    sent++;
    yield* answered();
  }
  while (pool.open > 0) {
    pool.time.runUntil(pool.time.now + 1000);
    yield* answered();
  }
}

/** What a policy knows a pod of the fleet by. */
export function addressOf(pod: number): string {
  return `127.0.0.1:${pod + 1}`;
}

class VirtualPool {
  readonly time = new Timeline();
  readonly served: Served[] = [];
  open = 0;
  nextArrivalAt = 0;
  readonly #policy: Policy;
  readonly #blockSize: number;
  readonly #index: BlockIndex;
  readonly #dispatcher: Dispatcher;
  readonly #endpoints: TrackedEndpoint[];
  readonly #pods = new Map<TrackedEndpoint, VirtualPod>();
  #isScraping = false;
  #totalsAt = Number.NEGATIVE_INFINITY;

  constructor({ trace: { blockSize }, fleet }: Scenario, policy: Policy) {
    const { config, scorers } = policy;
    // Naming a tokenizer gives the default configuration its cache events. None is loaded.
    const picker = resolveOptions({ config, scorers, blockSize, tokenizer: {} });
    const models = new Map(
      fleet.map((model, pod) => [new TrackedEndpoint({ address: addressOf(pod) }), model]),
    );
    this.#policy = policy;
    this.#blockSize = blockSize;
    this.#endpoints = [...models.keys()];
    const cacheTokens = new Map(models.entries().map(([endpoint, model]) => [endpoint, model.cacheTokens]));
    this.#index = new BlockIndex(picker.index, blockSize, cacheTokens);
    this.#dispatcher = new Dispatcher({
      profiles: picker.routing.profiles,
      index: this.#index.index,
      requiresStages: false,
      visibleAfterMs: 2 * DELAYS.scrapePeriod,
      onEjected() {},
      onReinstated() {},
    });
    this.#dispatcher.setEndpoints(this.#endpoints);
    for (const [endpoint, model] of models) this.#start(endpoint, model, picker.events !== undefined);
  }

  send(arrival: Arrival): void {
    const { time } = this;
    const { promptTokens, outputTokens, blocks } = arrival;
    const { responses = "bodies" } = this.#policy;
    const isStreamed = arrival.isStreamed && responses === "bodies";
    const at = time.now;
    if (!this.#isScraping) this.#scrape(0);
    const promptBlocks = promptBlocksOf(arrival, this.#blockSize);
    const prefix = this.#index.lookup(promptBlocks, promptTokens, at);
    const request = { at, model: "", headers: {}, priority: 0, hasMedia: false, isStreamed, prefix };
    const inFlight = this.#dispatcher.dispatch(
      { ...request, asksForStream: arrival.isStreamed },
      this.#endpoints,
    );
    if (!inFlight)
      throw new Invalid(
        "its filters leave no pod, as simulated pods have no labels; replay a copy without them",
      );
    const endpoint = inFlight.scheduled.destination.winner;
    const pod = this.#pods.get(endpoint) as VirtualPod;
    const { cacheTokens, overheadMs = 0 } = pod.model;
    if (promptTokens + outputTokens > cacheTokens)
      throw new Invalid(`a request is longer than a pod's cache of ${cacheTokens} tokens`);
    const uncachedTokens = promptTokens - inFlight.cachedTokens;
    const observer = this.#policy.sent?.({ blocks: promptBlocks, uncachedTokens }, endpoint);
    const onPrefill =
      observer && ((tokensLeft: number) => time.after(DELAYS.response, () => observer.prefilled(tokensLeft)));
    if (responses === "none") inFlight.finish({ unobserved: true }, at);
    let firstTokenAt = at;
    this.open++;
    pod.submit({
      promptTokens,
      outputTokens,
      blocks: { hashes: blocks, tokens: blocks },
      onPrefill,
      onToken: (token, cachedTokens) => {
        if (token === 0) firstTokenAt = time.now;
        if (token === 0) onPrefill?.(0);
        if (token === 0 && isStreamed) time.after(DELAYS.response, () => inFlight.firstByte(time.now));
        if (token < outputTokens - 1) return;
        const tpotMs = token && (time.now - firstTokenAt) / token;
        this.served.push({
          ttftMs: overheadMs + firstTokenAt - at,
          tpotMs,
          totalMs: overheadMs + time.now - at,
          promptTokens,
          cachedTokens,
        });
        this.open--;
        time.after(DELAYS.response, () => {
          if (responses !== "none")
            inFlight.finish(responses === "bodies" ? { usage: { outputTokens } } : {}, time.now);
          observer?.ended?.();
        });
      },
    });
  }

  #start(endpoint: TrackedEndpoint, model: PodModel, publishes: boolean): void {
    const { time } = this;
    if (publishes) this.#index.apply(endpoint, [{ type: "started" }], 0);
    const pod = new VirtualPod(
      { ...model, blockSize: this.#blockSize },
      time,
      publishes
        ? (events) => time.after(DELAYS.event, () => this.#index.apply(endpoint, events, time.now))
        : undefined,
    );
    this.#pods.set(endpoint, pod);
  }

  /** It stops while the pool is idle, so that the quiet hours of a trace take no time to replay. */
  #scrape(delayMs: number): void {
    const { time } = this;
    const readsTotals = time.now - this.#totalsAt >= TOTALS_PERIOD_MS;
    if (readsTotals) this.#totalsAt = time.now;
    const samples = Array.from(this.#pods, ([endpoint, pod]) => ({
      endpoint,
      load: pod.metrics,
      totals: readsTotals && pod.totals,
    }));
    const observe = (): void => {
      for (const { endpoint, load, totals } of samples) {
        this.#dispatcher.observe(endpoint, load, time.now);
        if (totals) endpoint.observeTotals(totals, time.now);
      }
      this.#dispatcher.review(time.now);
    };
    if (delayMs > 0) time.after(delayMs, observe);
    else observe();
    this.#isScraping = delayMs === 0 || this.open > 0;
    // Samples matter to the next pick, so those of a long gap before it can be sparse.
    const isQuiet = this.nextArrivalAt - time.now > 1.5 * DELAYS.quietScrapePeriod;
    if (this.#isScraping)
      time.after(isQuiet ? DELAYS.quietScrapePeriod : DELAYS.scrapePeriod, () => this.#scrape(DELAYS.scrape));
  }
}

import type { SentPrompt } from "../cache/sent-blocks.ts";
import { isIdle } from "../engines/load.ts";
import type { Outcome } from "../pick.ts";
import type { OutcomeReport } from "../report/report.ts";
import { prefillWork } from "../scheduler/engine-speed.ts";
import type { QueuedPrompt } from "../scheduler/prefill-queue.ts";
import type { Scheduled } from "../scheduler/schedule.ts";
import type { DispatchRequest } from "./dispatcher.ts";
import type { TrackedEndpoint } from "./endpoint.ts";
import type { FailedBodies } from "./health/failed-bodies.ts";
import { type HangDetector, MIN_WAIT_MS, type Watch } from "./health/hang-detector.ts";
import type { Attempt, OutlierDetector } from "./health/outlier-detector.ts";
import type { Prediction } from "./health/prediction-audit.ts";
import { type RequestResult, resultOf } from "./health/result.ts";
import type { ModelRoute, ServedModels } from "./health/served-models.ts";
import { RequestTimer } from "./request-timer.ts";

/** The parts of the picker that learn from a request's end. */
export interface Feedback {
  outliers: OutlierDetector;
  hangs: HangDetector;
  failedBodies: FailedBodies;
  models: ServedModels;
  /** Requests whose response will not be seen, and that the engine's metrics have yet to show. */
  unobserved: Set<InFlightRequest>;
}

/** The request's part at one endpoint: the destination, or one that prefills or encodes. */
interface StageRequest {
  endpoint: TrackedEndpoint;
  /** Undefined if the request says nothing about the endpoint's health. */
  attempt: Attempt | undefined;
  watch: Watch | undefined;
  prompt: SentPrompt | undefined;
  prediction: Prediction | undefined;
  /** 0 once the first token has come. */
  uncachedTokens: number;
}

/**
 * A request from its pick to its end. It counts at its endpoints before any scrape or event can show it there.
 * It keeps neither the body nor the prompt, since a response can stream for minutes.
 */
export class InFlightRequest {
  readonly scheduled: Scheduled<TrackedEndpoint>;
  /** What the endpoint that computes the prompt was believed to hold of it. */
  readonly cachedTokens: number;
  readonly #feedback: Feedback;
  readonly #at: number;
  readonly #tokens: number;
  readonly #bodyHash: bigint | undefined;
  readonly #route: ModelRoute | undefined;
  readonly #computing: TrackedEndpoint;
  /** The stages that are still open, the destination first. */
  readonly #stages: StageRequest[];
  readonly #timer: RequestTimer | undefined;
  #queued: QueuedPrompt | undefined;
  #firstByteAt: number | undefined;

  constructor(
    scheduled: Scheduled<TrackedEndpoint>,
    request: DispatchRequest,
    trial: TrackedEndpoint | undefined,
    feedback: Feedback,
  ) {
    const { at, prefix, isStreamed, asksForStream = isStreamed, countedTokens } = request;
    const destination = scheduled.destination.winner;
    const computing = scheduled.stages.prefill?.winner ?? destination;
    this.scheduled = scheduled;
    this.cachedTokens = prefix?.cachedTokens(computing) ?? 0;
    this.#feedback = feedback;
    this.#at = at;
    this.#tokens = prefix?.promptTokens ?? 0;
    this.#bodyHash = request.bodyHash;
    this.#route = request.route;
    this.#computing = computing;
    const work = prefillWork(this.cachedTokens, this.#tokens);
    this.#queued = computing.prefill.join(work, at, isStreamed);
    computing.recent.prefillWork.add(work, at);
    const timed = { isStreamed, asksForStream, promptTokens: this.#tokens };
    // The work of a prompt that was not understood, or that has media, is unknown.
    this.#timer =
      prefix && !request.hasMedia ? new RequestTimer(computing, destination, timed, at) : undefined;
    if (!request.isUninformative)
      computing.metricsTimer.sent(this.#queued, { ...timed, isWorkKnown: this.#timer !== undefined }, at);
    computing.hits.promptTokens += this.#tokens;
    computing.hits.cachedTokens += this.cachedTokens;

    const endpoints = [destination, ...Object.values(scheduled.stages).map(({ winner }) => winner)];
    const attempts = request.isUninformative ? [] : feedback.outliers.start(endpoints, trial, at);
    this.#stages = [];
    // The destination comes last, because its watch waits for that of the stage before it.
    for (const [index, endpoint] of [...endpoints.entries()].reverse()) {
      const attempt = attempts[index];
      const held = endpoint === destination || endpoint === computing ? prefix : undefined;
      const prediction = held && {
        level: held.level,
        promptTokens: held.promptTokens,
        cachedTokens: held.heldTokens(endpoint),
        countedTokens,
      };
      const watch = attempt && this.#watch(attempt, request);
      const uncachedTokens = this.#tokens - (held?.cachedTokens(endpoint) ?? 0);
      this.#stages.unshift({
        endpoint,
        attempt,
        watch,
        prediction,
        uncachedTokens,
        prompt: held?.sentTo(endpoint),
      });
      endpoint.uncachedTokensInFlight += uncachedTokens;
      endpoint.picked(this.#tokens, at);
    }
  }

  /** The prompt has been computed, so prefill and encode endpoints stop counting the request. */
  firstByte(at: number): void {
    this.#firstByteAt = at;
    if (this.#queued) this.#computing.prefill.finish(this.#queued, at);
    this.#queued = undefined;
    this.#timer?.firstByte(at);
    for (const stage of this.#stages) {
      this.#answered(stage, at);
      this.#computed(stage);
    }
    for (const stage of this.#stages.splice(1)) this.#close(stage, "ok", {}, at);
  }

  /** Being overdue is not enough while the engine says that it works, since a long prefill looks the same. */
  get isStalled(): boolean {
    return this.#stages.some(({ endpoint: { health, load }, watch }) => {
      const reason = health.isEjected && health.probation?.reason;
      if (reason === "asleep" || (reason === "no-response" && watch?.state !== "waiting")) return true;
      return watch?.state === "overdue" && load !== undefined && isIdle(load);
    });
  }

  finish(outcome: Outcome, at: number): OutcomeReport {
    const { status, usage, servedBy } = outcome;
    const [{ endpoint, watch }] = this.#stages as [StageRequest];
    const isFallback = servedBy !== undefined && servedBy !== endpoint.address;
    const reported = resultOf(outcome);
    const result = reported === "cancelled" && watch?.state === "overdue" ? "no-response" : reported;
    if (result === "unobserved") this.#followByMetrics();
    // The gateway tries a fallback only when it cannot reach the endpoint that was picked.
    else this.#end(isFallback ? "unavailable" : result, outcome, at);
    return {
      result,
      status,
      durationMs: at - this.#at,
      ttftMs: this.#firstByteAt && this.#firstByteAt - this.#at,
      promptTokens: usage?.inputTokens,
      cachedTokens: usage?.cachedTokens,
      outputTokens: usage?.outputTokens,
      servedBy: isFallback ? servedBy : undefined,
    };
  }

  /** Ends the request once the engine's own counts stand in for it, or should have. */
  reviewUnobserved(at: number, visibleAfterMs: number): void {
    const [{ watch }] = this.#stages as [StageRequest];
    const isWaiting = watch && this.#feedback.hangs.awaitsVerdict(watch, at);
    if (isWaiting || at - this.#at < visibleAfterMs) return;
    this.#feedback.unobserved.delete(this);
    this.#end(watch?.state === "overdue" ? "no-response" : "unobserved", {}, at);
  }

  #followByMetrics(): void {
    for (const { watch } of this.#stages) if (watch) watch.isStreamed = false;
    this.#feedback.unobserved.add(this);
  }

  #watch(attempt: Attempt, { isStreamed, hasMedia }: DispatchRequest): Watch {
    const { prefill, speed } = this.#computing;
    const watch: Watch = {
      endpoint: attempt.endpoint,
      at: this.#at,
      // How far the prompts ahead have come is only as sure as the speed is.
      prefillMs: speed.prefillMs(prefill.mostTokens),
      prefillDoubt: speed.prefillDoubt,
      tokenizingMs: this.#feedback.hangs.allowTokenizing(attempt.endpoint, this.#tokens, this.#at),
      hasMedia,
      isStreamed,
      after: this.#stages[0]?.watch,
      state: "waiting",
      onOverdue: (at) => {
        // With no response to go by, a request that the engine rejected looks just like one that it hangs on.
        const isSure = !this.#feedback.unobserved.has(this);
        this.#feedback.outliers.failed(attempt, "no-response", at, { isSure });
      },
    };
    this.#feedback.hangs.watch(watch);
    return watch;
  }

  #answered({ endpoint, watch }: StageRequest, at: number): void {
    if (!watch) return;
    this.#feedback.hangs.answered(watch, at);
    this.#feedback.outliers.responsive(endpoint, at);
  }

  #computed(stage: StageRequest): void {
    stage.endpoint.uncachedTokensInFlight -= stage.uncachedTokens;
    stage.uncachedTokens = 0;
  }

  #end(result: RequestResult, outcome: Outcome, at: number): void {
    const { models, failedBodies } = this.#feedback;
    const [{ endpoint, attempt }] = this.#stages as [StageRequest];
    const { prefill, metricsTimer } = this.#computing;
    const mayBeComputing = result === "unobserved" && attempt !== undefined;
    if (this.#queued && !(mayBeComputing && metricsTimer.follows(this.#queued)))
      prefill.leave(this.#queued, at);
    if (result === "ok" || result === "unobserved") this.#timer?.end(outcome, at);
    if (result === "ok" && this.#firstByteAt === undefined)
      for (const stage of this.#stages) this.#answered(stage, at);

    const route = attempt && this.#route;
    if (result === "ok" && route) models.served(route, endpoint);
    const isOwnFault = result === "not-found" && route && models.notFound(route, endpoint, at);
    const verdict = result === "not-found" && !isOwnFault ? "rejected" : result;

    let isRepeat = false;
    // A client that cancels and asks again should reach the same cache.
    const isRetriedHere = verdict === "unobserved" || (verdict === "cancelled" && !endpoint.health.probation);
    if (this.#bodyHash !== undefined && !isRetriedHere) {
      const endpoints = this.#stages.map((stage) => stage.endpoint);
      if (verdict === "ok") failedBodies.succeeded(this.#bodyHash);
      else isRepeat = failedBodies.failed(this.#bodyHash, endpoints, at);
    }
    // The destination's usage may be its own or the prefill endpoint's, so it says nothing sure about either.
    const own = this.#computing === endpoint ? outcome : { ...outcome, usage: undefined };
    for (const stage of this.#stages.splice(0).reverse()) {
      const { probation } = stage.endpoint.health;
      this.#close(stage, verdict, own, at, isRepeat);
      // The destination is judged last, and not at all if this failure has made a suspect of another stage.
      isRepeat ||= !probation && stage.endpoint.health.probation !== undefined;
    }
  }

  #close(stage: StageRequest, result: RequestResult, outcome: Outcome, at: number, isRepeat = false): void {
    const { endpoint, attempt, watch, prompt, prediction } = stage;
    const { outliers, hangs } = this.#feedback;
    endpoint.released(this.#tokens, at);
    this.#computed(stage);

    const clientCancelled = result === "cancelled" && !endpoint.health.probation;
    if (result === "ok" || result === "unobserved" || clientCancelled) {
      prompt?.keep(at);
      if (prediction && !(clientCancelled && this.#firstByteAt === undefined))
        endpoint.audit.add(prediction, outcome.usage);
    } else prompt?.withdraw();

    if (!attempt || !watch) return;
    // A pod that breaks off before its headers shows as a 503, so only a client ends a request this early.
    const cancelledEarly =
      result === "cancelled" &&
      !outcome.status &&
      (watch.state === "answered" || at - this.#at < MIN_WAIT_MS);
    endpoint.responses.add(result, this.#timesOf(outcome, at));
    if (result === "ok" || (result === "unobserved" && watch.state === "answered"))
      outliers.succeeded(attempt, at);
    else if (result === "unobserved" || cancelledEarly || watch.state === "overdue")
      outliers.abandoned(attempt, at);
    else outliers.failed(attempt, result, at, { isRepeat });
    hangs.drop(watch);
  }

  #timesOf({ usage, chunks }: Outcome, at: number): { ttftMs?: number; interTokenMs?: number } {
    const firstByteAt = this.#firstByteAt;
    if (firstByteAt === undefined) return {};
    const tokens = usage?.outputTokens || chunks || 0;
    return {
      ttftMs: firstByteAt - this.#at,
      interTokenMs: tokens > 1 ? (at - firstByteAt) / (tokens - 1) : undefined,
    };
  }
}

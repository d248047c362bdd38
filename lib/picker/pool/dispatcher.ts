import type { PrefixIndex, PrefixMatch } from "../cache/prefix-index.ts";
import type { Load } from "../engines/load.ts";
import type { ScoredRequest } from "../scheduler/plugin.ts";
import { type Profiles, schedule } from "../scheduler/schedule.ts";
import type { TrackedEndpoint } from "./endpoint.ts";
import { FailedBodies } from "./health/failed-bodies.ts";
import { HangDetector } from "./health/hang-detector.ts";
import { OutlierDetector, type OutlierEvents } from "./health/outlier-detector.ts";
import { type ModelRoute, ServedModels } from "./health/served-models.ts";
import { type Feedback, InFlightRequest } from "./in-flight-request.ts";

export interface DispatchRequest extends ScoredRequest {
  prefix: PrefixMatch | undefined;
  /** The tokenizer's count, if there is one to compare with the engine's. */
  countedTokens?: number;
  /** The engine streams its reply, though the gateway may not show that. */
  asksForStream?: boolean;
  bodyHash?: bigint;
  route?: ModelRoute;
  /** Where earlier attempts went, if the transport knows. */
  tried?: readonly string[];
  /**
   * Its answer says nothing about the endpoint's health: `GET /health` passes on a broken engine, and a
   * `previous_response_id` fails on every pod but one.
   */
  isUninformative?: boolean;
}

export interface DispatcherOptions extends OutlierEvents {
  profiles: Profiles;
  index: PrefixIndex;
  /** SGLang's decode servers cannot prefill, so even a failing prefill endpoint is better than none. */
  requiresStages: boolean;
  /** How long a request takes to show in an engine's own counts. */
  visibleAfterMs: number;
}

/** Schedules requests and records their outcomes. It has no clock, so a replay can run it in virtual time. */
export class Dispatcher {
  readonly #options: DispatcherOptions;
  readonly #feedback: Feedback;

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.#feedback = {
      outliers: new OutlierDetector(options),
      hangs: new HangDetector(),
      failedBodies: new FailedBodies(),
      models: new ServedModels(),
      unobserved: new Set(),
    };
  }

  get models(): ServedModels {
    return this.#feedback.models;
  }

  setEndpoints(endpoints: readonly TrackedEndpoint[]): void {
    this.#feedback.outliers.setEndpoints(endpoints);
  }

  /** Undefined if no endpoint is eligible. */
  dispatch(request: DispatchRequest, endpoints: readonly TrackedEndpoint[]): InFlightRequest | undefined {
    const { at, prefix, bodyHash, route, tried, isUninformative } = request;
    const { outliers, hangs, failedBodies, models } = this.#feedback;
    const failed = bodyHash === undefined ? undefined : failedBodies.exclusion(bodyHash, at);
    const retry = tried
      ? { name: "retry", excludes: ({ address }: TrackedEndpoint) => tried.includes(address) }
      : failed;
    const { declared, learned } = route ? models.exclusions(route, endpoints, at) : {};
    const { exclusions: unhealthy, trial } = outliers.plan(at, {
      mayBeTrial: !retry && !isUninformative,
      skipsStage: !this.#options.requiresStages,
      holdsMost: (holder) => holdsMost(holder, prefix, endpoints),
      isAwaited: (endpoint) => hangs.isAwaited(endpoint),
    });
    const onlyTrial = trial && { name: "trial", excludes: (each: TrackedEndpoint) => each !== trial };
    const exclusions = [declared, ...unhealthy, learned, hangs.exclusion(at), retry, onlyTrial].filter(
      (each) => each !== undefined,
    );
    const scheduled = schedule(this.#options.profiles, request, endpoints, exclusions);
    return scheduled && new InFlightRequest(scheduled, request, trial, this.#feedback);
  }

  /** Takes a sample of an endpoint's metrics. */
  observe(endpoint: TrackedEndpoint, load: Load, at: number): void {
    const { outliers, hangs } = this.#feedback;
    const before = endpoint.lastLoad;
    endpoint.observe(load, at);
    const hasRestarted = (load.promptTokens ?? Infinity) < (before?.promptTokens ?? 0);
    if (hasRestarted || (load.asleep && !before?.asleep)) this.#options.index.forgetSent(endpoint);
    if (hasRestarted) outliers.restarted(endpoint);
    else if (hangs.observed(endpoint, before, load, at)) outliers.responsive(endpoint, at);
  }

  /** Call several times a second. It times out hung requests, trials and unobserved requests. */
  review(at: number): void {
    const { outliers, hangs, unobserved } = this.#feedback;
    hangs.review(at);
    outliers.review(at);
    for (const request of unobserved) request.reviewUnobserved(at, this.#options.visibleAfterMs);
  }
}

function holdsMost(
  holder: TrackedEndpoint,
  prefix: PrefixMatch | undefined,
  endpoints: readonly TrackedEndpoint[],
): boolean {
  const held = prefix?.cachedTokens(holder) ?? 0;
  return (
    held > 0 && endpoints.every((other) => other === holder || (prefix?.cachedTokens(other) ?? 0) < held)
  );
}

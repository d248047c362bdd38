// A pod that fails at once looks idle, so a picker that follows load sends it nearly everything. As in Envoy,
// such a pod is ejected, and for twice as long each time. Unlike a round robin, though, a picker chooses which
// requests a pod gets, so a pod's failures alone cannot tell a bad pod from bad requests. Hence three steps:
//
//   healthy --unlikely failures--> probation --two failed trials, while its peers do well--> ejected
//
// On probation a pod cools down for some picks, and then gets one trial: the next request, whichever that is.
// An ejected pod cools down for seconds. One success ends either.
import type { Exclusion } from "../../scheduler/schedule.ts";
import type { TrackedEndpoint } from "../endpoint.ts";
import type { EjectionReason, PeerCounts, Probation } from "./endpoint-health.ts";
import { chanceOf } from "./endpoint-health.ts";
import { classOf, type FailureClass, type FailureReason } from "./result.ts";

/** A needless probation moves a few requests off their caches, so it needs far less proof than an ejection. */
const PROBATION_CHANCE = 0.005;
const EJECTION_CHANCE = 1e-6;
/** The likelier that the client is at fault, the more failures it takes. */
const MIN_FAILURES: Record<FailureClass, number> = { error: 2, cancelled: 3, rejected: 4 };
/** Requests in the pool's failure rate. More is steadier, and slower to follow a change. */
const RATE_WINDOW = 100;
/** Added to the pool's failure rate. Higher forgives more stray failures, and detects real ones later. */
const RATE_FLOOR = 0.01;
/** Caps the baseline, or a mostly bad pool would look normal. Clients may really cancel or err that often. */
const MAX_RATE: Record<FailureClass, number> = { error: 0.5, cancelled: 0.9, rejected: 0.9 };
/** The shortest cooldown, in picks. Longer gathers more evidence from peers, and delays the trial. */
const MIN_COOLDOWN_PICKS = 8;
/** The cap trades failed trials against how soon a healed pod has its share again. */
const EJECTION_MS = { first: 3000, max: 15_000 };
const BACKOFF_MEMORY_MS = 60_000;
/** How long a trial must outlast earlier failures to pass. An ejected pod must last longer. */
const TRIAL_MARGIN_MS = { probation: 100, ejected: 2000 };
/** This many requests that go unanswered, with no sign of life between them, need no trial. */
const HUNG_REQUESTS = 4;

/** One request at one endpoint. */
export interface Attempt {
  readonly endpoint: TrackedEndpoint;
  readonly at: number;
  /** No endpoint of the request was on probation. */
  readonly isPeer: boolean;
  /** The request is another endpoint's trial, so a failure is that one's. */
  readonly isExcused: boolean;
  /** How many requests the peers had been sent. Later ones have had no time to fail. */
  readonly peersSent: number;
}

export interface OutlierEvents {
  onEjected(endpoint: TrackedEndpoint, reason: EjectionReason): void;
  onReinstated(endpoint: TrackedEndpoint): void;
}

interface Candidate {
  /** Whether the request may be risked as a trial. */
  mayBeTrial: boolean;
  /** Whether a stage may be left to the destination. */
  skipsStage: boolean;
  holdsMost(endpoint: TrackedEndpoint): boolean;
  /** Whether the endpoint has requests that may yet prove to be hung. */
  isAwaited(endpoint: TrackedEndpoint): boolean;
}

/** Keeps requests away from endpoints that fail. It has no clock, so a replay can run it in virtual time. */
export class OutlierDetector {
  readonly #events: OutlierEvents;
  #endpoints: readonly TrackedEndpoint[] = [];
  readonly #onProbation = new Map<TrackedEndpoint, Probation>();
  readonly #trials = new Map<TrackedEndpoint, Attempt>();
  readonly #peers: PeerCounts = { sent: 0, error: 0, cancelled: 0, rejected: 0 };
  readonly #rates: Record<FailureClass, number> = { error: 0, cancelled: 0, rejected: 0 };
  #picks = 0;

  constructor(events: OutlierEvents) {
    this.#events = events;
  }

  setEndpoints(endpoints: readonly TrackedEndpoint[]): void {
    this.#endpoints = endpoints;
    for (const endpoint of new Set(this.#onProbation.keys()).difference(new Set(endpoints))) {
      this.#onProbation.delete(endpoint);
      this.#trials.delete(endpoint);
    }
  }

  /** What to keep a request away from, and the endpoint that it should be a trial of, if one is due. */
  plan(
    at: number,
    { mayBeTrial, skipsStage, holdsMost, isAwaited }: Candidate,
  ): { exclusions: Exclusion<TrackedEndpoint>[]; trial?: TrackedEndpoint } {
    if (this.#onProbation.size === 0) return { exclusions: [] };
    const hasCooledDown = ({ cooldownUntil, cooldownUntilPick }: Probation): boolean =>
      at >= cooldownUntil && this.#picks >= cooldownUntilPick;
    const due = [...this.#onProbation].flatMap(([endpoint, probation]) => {
      const needsTrial = probation.reason !== "rejected" && !this.#trials.has(endpoint);
      return needsTrial && hasCooledDown(probation) && !isAwaited(endpoint) ? [endpoint] : [];
    });
    // Due endpoints take turns, because a filter or a subset may keep one of them from most requests.
    const trial = mayBeTrial ? due[this.#picks % due.length] : undefined;
    const isCoolingDown = (endpoint: TrackedEndpoint): boolean => {
      const { probation } = endpoint.health;
      if (!probation || endpoint === trial) return false;
      // Where the client is probably at fault, conversations stay with their cache.
      if (probation.reason === "rejected") return !hasCooledDown(probation) && !holdsMost(endpoint);
      return probation.reason !== "cancelled" || probation.failedTrials > 0 || !holdsMost(endpoint);
    };
    const exclusions = [
      { name: "asleep", skipsStage, excludes: ({ load }: TrackedEndpoint) => load?.asleep === true },
      {
        name: "ejected",
        skipsStage,
        excludes: (each: TrackedEndpoint) => each.health.isEjected && each !== trial,
      },
      { name: "probation", skipsStage, excludes: isCoolingDown },
    ];
    return { exclusions, trial };
  }

  /** Counts a request at its endpoints, destination first. */
  start(endpoints: readonly TrackedEndpoint[], trial: TrackedEndpoint | undefined, at: number): Attempt[] {
    this.#picks++;
    const isPeer = endpoints.every(({ health }) => !health.probation);
    if (isPeer) this.#peers.sent++;
    const isTrial = trial !== undefined && endpoints.includes(trial);
    return endpoints.map((endpoint, index) => {
      const attempt = {
        endpoint,
        at,
        isPeer: isPeer && index === 0,
        isExcused: isTrial && endpoint !== trial,
        peersSent: this.#peers.sent,
      };
      if (endpoint === trial) this.#trials.set(endpoint, attempt);
      return attempt;
    });
  }

  succeeded(attempt: Attempt, at: number): void {
    const { endpoint } = attempt;
    if (attempt.isPeer) this.#updateRates(undefined);
    endpoint.health.record("ok");
    const { probation } = endpoint.health;
    // A request sent before the probation began says nothing about the pod now.
    if (probation && probation.reason !== "asleep" && attempt.at >= probation.since)
      this.#clear(endpoint, at);
  }

  /**
   * `isRepeat` is for a body that has already failed elsewhere, which counts against the pool alone.
   * `isSure` says that the request is known to be waiting there, and was not turned away unseen.
   */
  failed(
    attempt: Attempt,
    reason: FailureReason,
    at: number,
    { isRepeat = false, isSure = false } = {},
  ): void {
    const { endpoint } = attempt;
    const failureClass = classOf(reason);
    if (attempt.isPeer) this.#peers[failureClass]++;
    if (!attempt.isExcused && !isRepeat) {
      endpoint.health.record(reason);
      this.#evaluateFailure(attempt, reason, at);
      const { probation, isEjected } = endpoint.health;
      if (isSure && probation && !isEjected && endpoint.health.endsWith(HUNG_REQUESTS, "no-response"))
        this.#eject(endpoint, reason, at);
    }
    if (attempt.isPeer) this.#updateRates(failureClass);
    this.abandoned(attempt, at);
  }

  /** The request ended with no verdict on the endpoint. */
  abandoned(attempt: Attempt, at: number): void {
    if (this.#trials.get(attempt.endpoint) !== attempt) return;
    this.#trials.delete(attempt.endpoint);
    this.#startCooldown(attempt.endpoint, at);
  }

  /** The endpoint has shown that it works on requests, so it was slow and not hung. */
  responsive(endpoint: TrackedEndpoint, at: number): void {
    if (endpoint.health.probation?.reason !== "no-response") return;
    endpoint.health.forget((reason) => reason === "no-response");
    this.#clear(endpoint, at);
  }

  /** A new process need not wait out its predecessor's back-off. */
  restarted({ health }: TrackedEndpoint): void {
    health.backoffs = 0;
    if (health.probation?.reason !== "asleep")
      Object.assign(health.probation ?? {}, { cooldownUntil: 0, cooldownUntilPick: 0 });
  }

  /** Call often. Acts on what the endpoints' metrics say, and passes the trials that have lasted. */
  review(at: number): void {
    for (const endpoint of this.#endpoints) this.#reviewMetrics(endpoint, at);
    for (const [endpoint, trial] of this.#trials) {
      const { reason, failureMs } = endpoint.health.probation as Probation;
      const margin = TRIAL_MARGIN_MS[endpoint.health.isEjected ? "ejected" : "probation"];
      if (reason !== "no-response" && at - trial.at > 2 * failureMs + margin) this.#clear(endpoint, at);
    }
  }

  #reviewMetrics(endpoint: TrackedEndpoint, at: number): void {
    const { health, load, refusesConnections } = endpoint;
    const reason = health.probation?.reason;
    if (load?.asleep) {
      if (reason !== "asleep") this.#eject(endpoint, "asleep", at);
    } else if (!refusesConnections) {
      health.wasRefusing = false;
      if (reason === "asleep" || (reason === "connection-refused" && !endpoint.scrapeError))
        this.#clear(endpoint, at);
    } else if (!health.wasRefusing && this.#endpoints.some((peer) => peer.load && !peer.scrapeError)) {
      health.wasRefusing = true;
      this.#eject(endpoint, "connection-refused", at);
    } else if (reason === "asleep") this.#eject(endpoint, "connection-refused", at);
  }

  #evaluateFailure(attempt: Attempt, reason: FailureReason, at: number): void {
    const { endpoint } = attempt;
    const { health } = endpoint;
    const failureClass = classOf(reason);
    const chanceAt = (rate: number): number =>
      chanceOf(health.failures(failureClass), rate, MIN_FAILURES[failureClass]);
    const isTrial = this.#trials.get(endpoint) === attempt;

    // An error outranks a probation for something that may be the client's doing.
    const startsProbation =
      !health.probation || (failureClass === "error" && !this.#isFor(health.probation, "error"));
    if (startsProbation && !health.isEjected) {
      const rate = Math.min(MAX_RATE[failureClass], RATE_FLOOR + this.#rates[failureClass]);
      if (chanceAt(rate) >= PROBATION_CHANCE || !this.#endpoints.includes(endpoint)) return;
      this.#startProbation(endpoint, reason, at).failureMs = at - attempt.at;
      this.#startCooldown(endpoint, at);
      this.#blameRequestsIfWidespread(failureClass, at);
      return;
    }

    const probation = health.probation as Probation;
    if (probation.reason === "asleep" || !this.#isFor(probation, failureClass)) return;
    if (probation.reason !== "connection-refused") probation.reason = reason;
    probation.failureMs = Math.max(isTrial ? 0 : probation.failureMs, at - attempt.at);
    if (isTrial) probation.failedTrials++;
    if (reason === "rejected") this.#startCooldown(endpoint, at);
    if (health.isEjected) return;

    const sent = attempt.peersSent - probation.peersAtStart.sent;
    const failed = this.#peers[failureClass] - probation.peersAtStart[failureClass];
    // As if ten earlier requests had failed at 5%, so that a short clean record is not taken for a rate of 0.
    const peerRate = Math.min(1, Math.max((failed + 0.5) / (sent + 10), this.#rates[failureClass]));
    const shouldEject =
      isTrial &&
      probation.failedTrials >= 2 &&
      sent >= MIN_COOLDOWN_PICKS &&
      chanceAt(peerRate) < EJECTION_CHANCE;
    if (shouldEject) this.#eject(endpoint, reason, at);
  }

  #isFor({ reason }: Probation, failureClass: FailureClass): boolean {
    return (
      (reason === "asleep" || reason === "connection-refused" ? "error" : classOf(reason)) === failureClass
    );
  }

  /** If every pod fails alike, or most see cancellations, the requests are the cause. */
  #blameRequestsIfWidespread(failureClass: FailureClass, at: number): void {
    const inService = this.#endpoints.filter(({ health }) => !health.isEjected);
    const suspects = inService.filter(
      ({ health }) => health.probation && this.#isFor(health.probation, failureClass),
    );
    const isMost = failureClass === "cancelled" && suspects.length > inService.length / 2;
    if (!isMost && suspects.length < inService.length) return;
    this.#rates[failureClass] = 1;
    for (const endpoint of suspects) {
      endpoint.health.forget((reason) => classOf(reason) === failureClass);
      this.#clear(endpoint, at);
    }
  }

  #startProbation(endpoint: TrackedEndpoint, reason: EjectionReason, at: number): Probation {
    const probation: Probation = {
      reason,
      since: at,
      peersAtStart: { ...this.#peers },
      cooldownUntil: at,
      cooldownUntilPick: 0,
      failedTrials: 0,
      failureMs: 0,
    };
    endpoint.health.probation = probation;
    this.#onProbation.set(endpoint, probation);
    return probation;
  }

  #eject(endpoint: TrackedEndpoint, reason: EjectionReason, at: number): void {
    const { health } = endpoint;
    const probation = health.probation ?? this.#startProbation(endpoint, reason, at);
    if (!health.isEjected) health.ejections++;
    if (at - health.reinstatedAt > BACKOFF_MEMORY_MS) health.backoffs = 0;
    probation.reason = reason;
    probation.since = at;
    probation.ejectedAt ??= at;
    this.#trials.delete(endpoint);
    this.#startCooldown(endpoint, at);
    this.#events.onEjected(endpoint, reason);
  }

  /** Cooldowns are counted in picks as well as time, or under light traffic every request would be a trial. */
  #startCooldown({ health }: TrackedEndpoint, at: number): void {
    const probation = health.probation as Probation;
    if (health.isEjected) {
      const cooldownMs = Math.min(EJECTION_MS.max, EJECTION_MS.first * 2 ** health.backoffs++);
      probation.cooldownUntil = probation.reason === "asleep" ? Number.POSITIVE_INFINITY : at + cooldownMs;
      probation.cooldownUntilPick = this.#picks + 3 * MIN_COOLDOWN_PICKS;
    } else if (probation.reason !== "cancelled" || probation.failedTrials > 0) {
      const round = Math.max(MIN_COOLDOWN_PICKS, this.#endpoints.length);
      probation.cooldownUntilPick = this.#picks + round * 2 ** Math.min(2, probation.failedTrials);
    }
  }

  #clear(endpoint: TrackedEndpoint, at: number): void {
    const { health } = endpoint;
    const wasEjected = health.isEjected;
    health.probation = undefined;
    this.#onProbation.delete(endpoint);
    this.#trials.delete(endpoint);
    if (!wasEjected) return;
    health.reinstatedAt = at;
    this.#events.onReinstated(endpoint);
  }

  #updateRates(failed: FailureClass | undefined): void {
    for (const failureClass of ["error", "cancelled", "rejected"] as const)
      this.#rates[failureClass] +=
        (Number(failureClass === failed) - this.#rates[failureClass]) / RATE_WINDOW;
  }
}

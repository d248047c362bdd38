// What `kubectl epp replay` does with the traffic that it has read: one question, put to each policy.
import { Invalid } from "../../core/failure.ts";
import { count, percent } from "../../core/words.ts";
import { ATTAINMENT, capacityOf, leastSpeed } from "./capacity.ts";
import { DEFAULT_POD, type PodModel } from "./engine-model.ts";
import { type Fit, fitEngines, MIN_FITTED_REQUESTS } from "./fit.ts";
import { type FleetPattern, fleetOf, interleaved, periodOf, sharesOf } from "./fleet.ts";
import { blockTrace, type SizedRequest } from "./input/blocks.ts";
import type { Traffic } from "./input/traffic.ts";
import type { CreatePolicy } from "./policies.ts";
import { podsNeeded } from "./pool-size.ts";
import { replay, type Scenario } from "./replay.ts";
import { type Objectives, type Result, replayResult, type Served, tpotOf } from "./results.ts";
import { durationMs, spread, type Trace } from "./trace.ts";

/** A run must last this many times the objective for the first token, or an overloaded pool's queue stays within it. */
const QUEUE_BUILDING = 10;
/** Above this median error, a fit is reported as poor. */
const POOR_FIT = 0.3;

export interface StudyOptions extends Omit<FleetPattern, "pods"> {
  policies: ReadonlyMap<string, CreatePolicy>;
  objectives: Objectives;
  /** Without it, the question is how many are needed. */
  pods: number | undefined;
  findsCapacity: boolean;
  speed: number;
  spreadMs: number;
  /** These stand, whatever is fitted. */
  engine: Partial<PodModel>;
  fits: boolean;
  onProgress?(policy: string, scenario: Scenario, share: number): void;
}

export interface PolicyResult extends Result {
  name: string;
  /** Null if no pool that was tried meets the objectives. */
  pods: number | null;
  /** The multiple of the trace's rate at which the figures were taken. */
  speed: number;
  /** 0 if no speed meets the objectives. */
  capacity?: number;
  /** Every speed that was tried met them. */
  isLowerBound?: true;
}

export interface Study {
  simulated: true;
  question: "times" | "capacity" | "pods";
  objectives: Objectives & { attainment: number };
  trace: {
    requests: number;
    durationMs: number;
    promptTokens: number;
    outputTokens: number;
    blockSize: number;
  };
  engines: (PodModel & { share: number })[];
  fit?: Omit<Fit, "pods">;
  /** What the recording's streamed requests really took. */
  recorded?: Result & { pods: number };
  policies: PolicyResult[];
  notes: string[];
}

export function study(traffic: Traffic, options: StudyOptions): Study {
  const { objectives, pods, cacheTokens, slowdowns } = options;
  const question = pods === undefined ? "pods" : options.findsCapacity ? "capacity" : "times";
  const notes = [...traffic.notes];
  const { pods: fitted = [{ ...DEFAULT_POD, ...options.engine }], ...fit } =
    fitOf(traffic, options, notes) ?? {};
  const pattern = { pods: interleaved(fitted), cacheTokens, slowdowns };
  const kinds = sharesOf(fleetOf(pattern, pods ?? periodOf(pattern)));
  const requests = fitting(traffic.requests, Math.min(...kinds.map((kind) => kind.cacheTokens)), notes);
  const trace = spread(blockTrace(requests), options.spreadMs);
  if (question === "capacity" && durationMs(trace) === 0) {
    throw new Invalid(
      "every request arrives at one instant, so there is no rate to multiply; spread them with --spread 1m, or leave out --capacity",
    );
  }
  const instants = new Set(trace.arrivals.map(({ at }) => at)).size;
  if (instants < requests.length / 2) {
    notes.push(
      `The requests arrive at only ${count(instants, "instant")}. If the trace's clock is coarse, pass its step as --spread.`,
    );
  }

  const policies = Array.from(options.policies, ([name, policy]) => {
    try {
      return answer(name, policy, trace, pattern, options, notes);
    } catch (error) {
      throw error instanceof Invalid ? new Invalid(`${name}: ${error.message}`) : error;
    }
  });
  const shortestMs = durationMs(trace) / Math.max(...policies.map(({ speed }) => speed));
  if (question !== "times" && shortestMs < QUEUE_BUILDING * objectives.ttftMs) {
    notes.push(
      `The traffic lasts ${(shortestMs / 1000).toFixed(1)} s here, too short for queues to build, so a pool would sustain less. Replay a longer trace.`,
    );
  }
  const mean = (figure: "promptTokens" | "outputTokens"): number =>
    Math.round(requests.reduce((sum, each) => sum + each[figure], 0) / requests.length);
  return {
    simulated: true,
    question,
    objectives: { ...objectives, attainment: ATTAINMENT },
    trace: {
      requests: requests.length,
      durationMs: durationMs(trace),
      promptTokens: mean("promptTokens"),
      outputTokens: mean("outputTokens"),
      blockSize: trace.blockSize,
    },
    engines: kinds,
    fit: "error" in fit ? fit : undefined,
    recorded: recordedResult(requests, objectives),
    policies,
    notes,
  };
}

function fitOf({ requests }: Traffic, { fits, engine }: StudyOptions, notes: string[]): Fit | undefined {
  if (!fits || !requests.some(({ measured }) => measured)) return undefined;
  const fit = fitEngines(requests, engine);
  if (!fit)
    notes.push(`The engine's speeds were not fitted, which takes ${MIN_FITTED_REQUESTS} complete requests.`);
  else if (Object.values(fit.error).some((error) => error > POOR_FIT))
    notes.push(
      "The fit is poor, so trust no time here. Did the pods serve other traffic too, or change speed?",
    );
  return fit;
}

/** An engine refuses a request that its cache cannot hold. */
function fitting(requests: readonly SizedRequest[], cacheTokens: number, notes: string[]): SizedRequest[] {
  const kept = requests.filter(
    ({ promptTokens, outputTokens }) => promptTokens + outputTokens <= cacheTokens,
  );
  const tooLarge = `${count(requests.length - kept.length, "request")} longer than a pod's cache of ${cacheTokens} tokens`;
  // They would miss the objectives, so more than this would decide the answer.
  if (kept.length < ATTAINMENT * requests.length)
    throw new Invalid(`the trace has ${tooLarge}; pass a larger --cache-tokens`);
  if (kept.length < requests.length) notes.push(`Left out ${tooLarge}.`);
  return kept;
}

function answer(
  name: string,
  policy: CreatePolicy,
  trace: Trace,
  pattern: FleetPattern,
  { pods, speed, objectives, findsCapacity, onProgress }: StudyOptions,
  notes: string[],
): PolicyResult {
  const load = {
    trace,
    onProgress: (scenario: Scenario, share: number) => onProgress?.(name, scenario, share),
  };
  const resultAt = (size: number, at: number, served?: Served[]): Result =>
    replayResult(
      served ?? [...replay({ ...load, fleet: fleetOf(pattern, size), speed: at }, policy)],
      objectives,
    );
  const missed = (where: string, { attainment }: Result): unknown =>
    notes.push(
      `Under ${name} only ${percent(attainment)} meet both objectives ${where}. Raise --ttft or --tpot.`,
    );

  if (pods === undefined) {
    const found = podsNeeded({ ...load, speed }, pattern, policy, objectives);
    const result = resultAt(found.pods, speed, found.served);
    if (!found.served) missed(`on ${count(found.pods, "pod")}, the most that were tried`, result);
    return { name, pods: found.served ? found.pods : null, speed, ...result };
  }
  if (!findsCapacity) return { name, pods, speed, ...resultAt(pods, speed) };

  const fleet = fleetOf(pattern, pods);
  const found = capacityOf({ ...load, fleet }, policy, objectives);
  if (found) {
    const { speed: capacity, served, isLowerBound } = found;
    return { name, capacity, isLowerBound, pods, speed: capacity, ...resultAt(pods, capacity, served) };
  }
  const trickle = leastSpeed({ trace, fleet });
  const result = resultAt(pods, trickle);
  missed(`at ${trickle.toPrecision(2)} times the trace's rate, the least that was tried`, result);
  return { name, capacity: 0, pods, speed: trickle, ...result };
}

function recordedResult(requests: readonly SizedRequest[], objectives: Objectives): Study["recorded"] {
  const served = requests.flatMap(({ measured, promptTokens, outputTokens }): Served[] => {
    if (!measured?.isComplete || measured.ttftMs === undefined) return [];
    const { waitMs, ttftMs, totalMs, cachedTokens } = measured;
    const tpotMs = tpotOf({ ttftMs, totalMs }, outputTokens);
    return [{ ttftMs: waitMs + ttftMs, tpotMs, totalMs: waitMs + totalMs, promptTokens, cachedTokens }];
  });
  const pods = new Set(requests.flatMap(({ measured }) => measured?.pod ?? [])).size;
  return served.length > 0 ? { pods, ...replayResult(served, objectives) } : undefined;
}

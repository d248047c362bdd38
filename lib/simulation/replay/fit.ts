// Finds the engine speeds at which the simulator best repeats a recording's times, with each request on its own pod.
import { levenbergMarquardt } from "ml-levenberg-marquardt";
import { percentile } from "../../core/percentile.ts";
import { lengthOf } from "../simulator/engine.ts";
import { DEFAULT_POD, type PodModel, slower } from "./engine-model.ts";
import type { SizedRequest } from "./input/blocks.ts";
import type { MeasuredRequest } from "./input/logged-request.ts";
import { Timeline } from "./timeline.ts";
import { VirtualPod } from "./virtual-pod.ts";

/** Fewer complete requests than this say too little, of a pool or of one pod. */
export const MIN_FITTED_REQUESTS = 20;
/** Bounds the time of a fit, which simulates its requests about a hundred times. */
const SAMPLE = { requests: 2000, outputTokens: 400_000, pods: 16 };
/** Pods whose speeds are within this factor of each other are of one kind. */
const SAME_SPEED = 1.3;
/** A limit on the batch is believed if it leaves no more than this share of the error. */
const LIMIT_GAIN = 0.85;
/** Holds a figure that the recording says nothing about to the default engine's proportions, as this many requests would. */
const PRIOR_WEIGHT = 0.3;

type Timed = SizedRequest & { measured: MeasuredRequest };
/** One pod's requests, in order of time. */
type Run = readonly Timed[];

export interface Fit {
  /** A model for each recorded pod. Pods of one kind have the same object. */
  pods: PodModel[];
  requests: number;
  /** The most replies that one pod streamed at once. The time of a larger batch is extrapolated. */
  largestBatch: number;
  /** The median of each request's relative error. Without streamed replies, only the total is known. */
  error: { ttft?: number; tpot?: number; total?: number };
}

/** Undefined if too few requests have times. `given` is held fixed. */
export function fitEngines(requests: readonly SizedRequest[], given: Partial<PodModel>): Fit | undefined {
  const timed = requests.filter((request): request is Timed => request.measured !== undefined);
  if (timed.filter(isTarget).length < MIN_FITTED_REQUESTS) return undefined;
  const runs = [
    ...Map.groupBy(
      timed.toSorted((a, b) => startOf(a) - startOf(b)),
      ({ measured }) => measured.pod,
    ).values(),
  ];
  const common = fitKind(sampleOf(runs), given);
  const kinds = kindsOf(runs, common);
  const fitted = kinds.map((kind) => {
    const sample = sampleOf(kind);
    const cacheTokens = cacheTokensOf(kind[0] as Run) ?? DEFAULT_POD.cacheTokens;
    const model = { ...(kinds.length > 1 ? fitKind(sample, given) : common), cacheTokens, ...given };
    return { kind, sample, model };
  });
  const pairs = fitted.flatMap(({ sample, model }) => sample.flatMap((run) => compare(run, model)));
  const medianError = (figure: Pair["figure"]): number | undefined => {
    const errors = pairs
      .filter((pair) => pair.figure === figure)
      .map(({ real, simulated }) => Math.abs(simulated / real - 1));
    return errors.length > 0 ? percentile(errors, 50) : undefined;
  };
  return {
    pods: fitted.flatMap(({ kind, model }) => kind.map(() => model)),
    requests: fitted.flatMap(({ sample }) => sample.flat()).filter(isTarget).length,
    largestBatch: Math.max(...fitted.flatMap(({ sample }) => sample.map(largestBatch))),
    error: { ttft: medianError("ttft"), tpot: medianError("tpot"), total: medianError("total") },
  };
}

const startOf = ({ at, measured }: Timed): number => at + measured.waitMs;
const isTarget = ({ measured }: Timed): boolean => measured.isComplete && measured.totalMs > 0;
const cacheTokensOf = (run: Run): number | undefined =>
  run.findLast(({ measured }) => measured.podCacheTokens)?.measured.podCacheTokens;

/** The busiest stretch of each of the busiest pods, since that is where batches show their cost. */
function sampleOf(runs: readonly Run[], { requests, outputTokens, pods } = SAMPLE): Run[] {
  const chosen = runs.toSorted((a, b) => b.length - a.length).slice(0, pods);
  return chosen.map((run) => {
    const meanTokens = run.reduce((sum, each) => sum + each.outputTokens, 0) / run.length;
    const size = Math.max(
      MIN_FITTED_REQUESTS,
      Math.floor(Math.min(requests, outputTokens / meanTokens) / chosen.length),
    );
    const spanFrom = (first: number): number =>
      (run[first + size - 1] as Timed).at - (run[first] as Timed).at;
    let first = 0;
    for (let other = 1; other + size <= run.length; other++)
      if (spanFrom(other) < spanFrom(first)) first = other;
    // Those still running when the stretch begins are part of its load, but their own times lack what went before.
    const begins = startOf(run[first] as Timed);
    const earlier = run.slice(0, first).filter((each) => startOf(each) + each.measured.totalMs > begins);
    const asLoad = (each: Timed): Timed => ({ ...each, measured: { ...each.measured, isComplete: false } });
    return [...earlier.map(asLoad), ...run.slice(first, first + size)];
  });
}

/** Groups pods by the size of their cache, and by how much slower than `common` they are. */
function kindsOf(runs: readonly Run[], common: PodModel): Run[][] {
  const slowdowns = runs.map((run) => {
    if (runs.length === 1 || run.filter(isTarget).length < MIN_FITTED_REQUESTS)
      return { run, slowdown: undefined };
    const sample = sampleOf([run], { requests: 100, outputTokens: 20_000, pods: 1 });
    const [logSlowdown = 0] = leastSquares(
      sample,
      [0],
      ([each = 0]) => slower(common, Math.exp(each)),
      4,
    ).values;
    return { run, slowdown: Math.exp(logSlowdown) };
  });
  const known = slowdowns
    .filter((each) => each.slowdown !== undefined)
    .sort((a, b) => a.slowdown - b.slowdown);
  const kinds: { slowdown: number; runs: Run[] }[] = [];
  for (const { run, slowdown } of known) {
    const isAlike = (kind: (typeof kinds)[number]): boolean => {
      const caches = (cacheTokensOf(run) ?? 1) / (cacheTokensOf(kind.runs[0] as Run) ?? 1);
      return slowdown < SAME_SPEED * kind.slowdown && Math.max(caches, 1 / caches) < SAME_SPEED;
    };
    const kind = kinds.find(isAlike);
    if (kind) kind.runs.push(run);
    else kinds.push({ slowdown, runs: [run] });
  }
  return kinds.length > 1 ? kinds.map((kind) => kind.runs) : [[...runs]];
}

/** An engine's metrics do not give its limit on the batch, but requests that wait at a full one show it. */
function fitKind(sample: readonly Run[], given: Partial<PodModel>): PodModel {
  const free = fitSpeeds(sample, given);
  const maxRunning = Math.max(...sample.map(largestBatch));
  if (given.maxRunning || maxRunning < 2) return free.model;
  const limited = fitSpeeds(sample, { ...given, maxRunning });
  return (limited.error < LIMIT_GAIN * free.error ? limited : free).model;
}

function largestBatch(run: Run): number {
  const changes = run.flatMap((request) => {
    const { ttftMs, totalMs } = request.measured;
    if (ttftMs === undefined) return [];
    // A stream ends a little after its last token, by when another request may have taken its place.
    const lagMs = (totalMs - ttftMs) / request.outputTokens;
    return [
      { at: startOf(request) + ttftMs, change: 1 },
      { at: startOf(request) + totalMs - lagMs, change: -1 },
    ];
  });
  let [running, most] = [0, 0];
  for (const { change } of changes.sort((a, b) => a.at - b.at)) {
    running += change;
    most = Math.max(most, running);
  }
  return most;
}

function fitSpeeds(sample: readonly Run[], given: Partial<PodModel>): { model: PodModel; error: number } {
  // Each value is the logarithm of a factor on the default engine's figure, which keeps every time positive.
  const modelOf = (values: readonly number[]): PodModel => {
    const [prefill = 1, step = 1, overhead = 1, sequence = 1, context = 1, attention = 1, tokenize = 1] =
      values.map(Math.exp);
    return {
      ...DEFAULT_POD,
      prefillTokensPerSecond: DEFAULT_POD.prefillTokensPerSecond / prefill,
      prefillHalvingTokens: DEFAULT_POD.prefillHalvingTokens * attention,
      stepMs: DEFAULT_POD.stepMs * step,
      stepMsPerSequence: DEFAULT_POD.stepMsPerSequence * prefill * sequence,
      stepMsPerContextToken: DEFAULT_POD.stepMsPerContextToken * step * context,
      overheadMs: DEFAULT_POD.stepMs * overhead,
      tokenizeTokensPerSecond: DEFAULT_POD.tokenizeTokensPerSecond / tokenize,
      ...given,
    };
  };
  // It starts from the fastest requests, which met no queue. From the slow side, queues would hide the way down.
  const targets = sample.flat().filter(isTarget);
  const fastest = (read: (request: Timed) => number): number => percentile(targets.map(read), 10);
  const step = Math.log(
    fastest(({ measured, outputTokens }) => measured.totalMs / outputTokens) / DEFAULT_POD.stepMs,
  );
  const msPerToken = fastest(
    ({ measured: { ttftMs, totalMs, cachedTokens }, promptTokens }) =>
      (ttftMs ?? totalMs) / Math.max(1, promptTokens - cachedTokens),
  );
  const prefill = Math.log((msPerToken * DEFAULT_POD.prefillTokensPerSecond) / 1000);
  const { values, error } = leastSquares(sample, [prefill - 0.5, step - 0.5, 0, 0, 0, 0, 0], modelOf, 12, 2);
  return { model: modelOf(values), error };
}

/** Minimises the squared logarithms of simulated over real times. Values from `firstHeld` on are drawn towards 0. */
function leastSquares(
  sample: readonly Run[],
  initialValues: number[],
  modelOf: (values: readonly number[]) => PodModel,
  maxIterations: number,
  firstHeld: number = initialValues.length,
): { values: number[]; error: number } {
  const known = new Map<string, number[]>();
  const residuals = (values: number[]): number[] =>
    known.getOrInsertComputed(String(values), () => {
      const model = modelOf(values);
      const errors = sample
        .flatMap((run) => compare(run, model))
        .map(({ real, simulated }) => Math.log(simulated / real));
      // A request that an engine's start or a pause held up should not count by its square.
      const softened = errors.map((error) => error / (1 + (error / 0.5) ** 2) ** 0.25);
      return [...softened, ...values.map((value, i) => (i >= firstHeld ? PRIOR_WEIGHT * value : 0))];
    });
  const x = [...residuals(initialValues).keys()];
  const { parameterValues, parameterError } = levenbergMarquardt(
    { x, y: x.map(() => 0) },
    (values) => {
      const all = residuals(values);
      return (index) => all[index] as number;
    },
    {
      initialValues,
      minValues: initialValues.map((value) => value - 7),
      maxValues: initialValues.map((value) => value + 7),
      gradientDifference: 0.05,
      damping: x.length / 100,
      dampingStepDown: 3,
      maxIterations,
    },
  );
  return { values: parameterValues, error: parameterError };
}

interface Pair {
  figure: "ttft" | "tpot" | "total";
  real: number;
  simulated: number;
}

const NO_BLOCKS = { hashes: [], tokens: new Uint32Array() };

/** Runs one pod's requests with the cache hits that they really had. */
function compare(run: Run, model: PodModel): Pair[] {
  const time = new Timeline();
  // A wait for room in the cache must not be taken for slowness. An access log does not give its size.
  const cacheTokens = run.reduce(
    (most, each) => Math.max(most, lengthOf(each)),
    cacheTokensOf(run) ?? 2 ** 40,
  );
  const pod = new VirtualPod({ ...model, blockSize: 2 ** 30, cacheTokens }, time);
  const first = startOf(run[0] as Timed);
  const simulated = run.map((request) => {
    const { promptTokens, outputTokens, measured } = request;
    time.runUntil(startOf(request) - first);
    const sentAt = time.now - (model.overheadMs ?? 0);
    const times = { ttftMs: 0, totalMs: 0 };
    const onToken = (token: number): void => {
      times.totalMs = time.now - sentAt;
      if (token === 0) times.ttftMs = times.totalMs;
    };
    const knownTokens = Math.min(measured.cachedTokens, promptTokens - 1);
    pod.submit({ promptTokens, outputTokens, knownTokens, blocks: NO_BLOCKS, onToken });
    return { request, times };
  });
  time.runUntil(Number.POSITIVE_INFINITY);
  return simulated.flatMap(({ request, times }): Pair[] => {
    const { ttftMs, totalMs } = request.measured;
    if (!isTarget(request)) return [];
    if (ttftMs === undefined) return [{ figure: "total", real: totalMs, simulated: times.totalMs }];
    const ttft: Pair = { figure: "ttft", real: ttftMs, simulated: times.ttftMs };
    if (request.outputTokens < 2 || totalMs <= ttftMs) return [ttft];
    return [ttft, { figure: "tpot", real: totalMs - ttftMs, simulated: times.totalMs - times.ttftMs }];
  });
}

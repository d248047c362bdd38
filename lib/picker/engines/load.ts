import { findSamples, type MetricSample, SeriesFinder, type SeriesSelector } from "./metrics-page.ts";

/** What a model server says about itself. A figure that it does not export is undefined, never zero. */
export interface Load {
  waiting: number | undefined;
  running: number | undefined;
  /** From 0 to 1. Cached blocks that could be evicted do not count. */
  kvUsage: number | undefined;
  cacheTokens: number | undefined;
  /** The served name, which may be an alias or a path. */
  model?: string;
  blockSize?: number;
  /** No adapter is in both lists. */
  lora?: { running: string[]; waiting: string[]; max: number };
  /** Dynamo's, in decimal. */
  workerId?: string;
  /** The data-parallel ranks that the page names, in ascending order. */
  ranks?: number[];
  /** Running and waiting, where there are several ranks. */
  requestsByRank?: Record<number, number>;
  /** vLLM's page names every rank behind its port. SGLang's names only those on its own node. */
  namesEveryRank?: boolean;
  /** vLLM takes requests while it sleeps, and answers none. */
  asleep?: boolean;
  /** Rises with every step of the engine. SGLang has no such count. */
  generatedTokens?: number;
  promptTokens?: number;
}

/** An idle engine may keep a block or two. */
const IDLE_KV_USAGE = 0.001;

/** SGLang counts a prompt that it is computing as neither running nor waiting, so only its cache shows it. */
export function isIdle({ running, waiting, kvUsage = 0 }: Load): boolean {
  return running === 0 && !waiting && kvUsage < IDLE_KV_USAGE;
}

/** For each figure, its spellings. The first that a page has is used. */
export interface LoadSeries {
  waiting: readonly SeriesSelector[];
  running: readonly SeriesSelector[];
  kvUsage: readonly SeriesSelector[];
  /** Has the size and number of blocks as labels. Where it is absent, `blockSize` and `blocks` are read. */
  cacheTokens: readonly SeriesSelector[];
  /** Where a disaggregated SGLang holds requests, besides `waiting`. */
  bootstrapping?: readonly SeriesSelector[];
  preallocating?: readonly SeriesSelector[];
  transferring?: readonly SeriesSelector[];
  lora?: readonly SeriesSelector[];
  blockSize?: readonly SeriesSelector[];
  blocks?: readonly SeriesSelector[];
  awake?: readonly SeriesSelector[];
  generatedTokens?: readonly SeriesSelector[];
  promptTokens?: readonly SeriesSelector[];
  totals?: Partial<Record<keyof EngineTotals, readonly SeriesSelector[]>>;
}

/** Counters that say how well the engine has served. They are read less often than its load. */
export interface EngineTotals {
  cacheQueryTokens?: number;
  cacheHitTokens?: number;
  /** Those that vLLM found off the GPU, which it counts apart. */
  offloadedHitTokens?: number;
  firstTokenSeconds?: number;
  firstTokens?: number;
  /** The part of those two that was timed too late. SGLang times a reply that is not streamed to its 50th token. */
  lateFirstTokenSeconds?: number;
  lateFirstTokens?: number;
  interTokenSeconds?: number;
  interTokens?: number;
  /** The replies that have ended, and their tokens. `interTokens` leaves out those before a late first token. */
  replies?: number;
  outputTokens?: number;
}

type Figure = Exclude<keyof LoadSeries, "totals">;
type Found = Partial<Record<Figure, MetricSample[]>>;

/** A series that appears changes the page's length by more than this; digits come and go within it. */
const STEADY_BYTES = 64;
/** Reads between full scans. More saves CPU, and notices a new series later. */
const READS_PER_FULL_SCAN = 100;
const MAX_RANK = 255;

export function readLoad(page: Buffer, series: LoadSeries): Load {
  return new LoadReader().read(page, series);
}

export function readTotals(page: Buffer, { totals = {} }: LoadSeries): EngineTotals {
  const read = (spellings: readonly SeriesSelector[]): number | undefined =>
    spellings
      .values()
      .map((spelling) => total(findSamples(page, spelling)))
      .find((value) => value !== undefined);
  return Object.fromEntries(Object.entries(totals).map(([figure, spellings]) => [figure, read(spellings)]));
}

/** Some first tokens, and how long they took together. */
export interface FirstTokens {
  count: number;
  seconds: number;
}

/** The first tokens that were timed when they came. */
export function timelyFirstTokens(totals: EngineTotals): FirstTokens {
  const { firstTokens = 0, firstTokenSeconds = 0, lateFirstTokens = 0, lateFirstTokenSeconds = 0 } = totals;
  const count = firstTokens - lateFirstTokens;
  return count > 0 ? { count, seconds: firstTokenSeconds - lateFirstTokenSeconds } : { count: 0, seconds: 0 };
}

/**
 * Reads one server's pages. Searching a whole page for every spelling is costly at twenty pages a
 * second, so it does that only when the page changes shape, and otherwise returns to the same lines.
 */
export class LoadReader {
  #finders: [Figure, SeriesFinder][] = [];
  #series: LoadSeries | undefined;
  #latest: { found: Found; load: Load } | undefined;
  #length = 0;
  #readsLeft = 0;

  read(page: Buffer, series: LoadSeries): Load {
    const steady = series === this.#series && Math.abs(page.length - this.#length) <= STEADY_BYTES;
    const revisited = steady && this.#readsLeft-- > 0 && this.#revisit(page);
    const found = revisited || this.#fullScan(page, series);
    const latest = this.#latest;
    this.#length = page.length;
    if (revisited && latest && this.#finders.every(([figure]) => found[figure] === latest.found[figure])) {
      return latest.load;
    }
    this.#latest = { found, load: loadOf(found) };
    return this.#latest.load;
  }

  #revisit(page: Buffer): Found | undefined {
    const found: Found = {};
    for (const [figure, finder] of this.#finders) {
      found[figure] = finder.revisit(page);
      if (!found[figure]) return undefined;
    }
    return found;
  }

  #fullScan(page: Buffer, series: LoadSeries): Found {
    const found: Found = {};
    this.#finders = [];
    const { totals: _, ...figures } = series;
    for (const figure of Object.keys(figures) as Figure[]) {
      for (const spelling of series[figure] ?? []) {
        const finder = new SeriesFinder(spelling);
        const samples = finder.search(page);
        if (samples.length === 0) continue;
        found[figure] = samples;
        this.#finders.push([figure, finder]);
        break;
      }
    }
    this.#series = series;
    this.#readsLeft = this.#finders.length > 0 ? READS_PER_FULL_SCAN : 0;
    return found;
  }
}

function loadOf(found: Found): Load {
  const { waiting = [], running = [], kvUsage = [], lora = [] } = found;
  const usage = perRank(kvUsage);
  const totalUsage = sum(usage);
  const queues = [waiting, found.bootstrapping ?? [], found.preallocating ?? [], found.transferring ?? []];
  const gauges = [...waiting, ...running, ...kvUsage];
  const label = (name: string): string | undefined => gauges.find(({ labels }) => labels[name])?.labels[name];
  const workerId = label("worker_id");
  const ranks = [...new Set(gauges.map((sample) => Number(rankOf(sample))).filter(isRank))].sort(
    (a, b) => a - b,
  );
  return {
    waiting: sum(queues.flatMap((queue) => perRank(queue))),
    running: sum(perRank(running)),
    kvUsage: totalUsage && Math.min(1, totalUsage / usage.length),
    ...cacheOf(found),
    model: label("model_name") ?? label("model") ?? label("name"),
    lora: adaptersOf(lora),
    workerId: workerId && /^[\da-f]{1,16}$/i.test(workerId) ? BigInt(`0x${workerId}`).toString() : undefined,
    ranks: ranks.length > 0 ? ranks : undefined,
    ...(ranks.length > 1 && {
      requestsByRank: requestsByRank([running, ...queues]),
      namesEveryRank: label("engine") !== undefined,
    }),
    asleep: found.awake?.some(({ value }) => value === 0),
    generatedTokens: total(found.generatedTokens),
    promptTokens: total(found.promptTokens),
  };
}

function cacheOf(found: Found): Pick<Load, "cacheTokens" | "blockSize"> {
  const { cacheTokens: config = [] } = found;
  const labels = config[0]?.labels ?? {};
  const summed = (name: string): number | undefined =>
    sum(perRank(config, (sample) => Number(sample.labels[name])));
  const smallest = count(labels.block_size ?? labels.page_size ?? found.blockSize?.[0]?.value);
  // vLLM has summed its blocks over its ranks, and repeats that sum for each.
  const blocks = count(labels.num_gpu_blocks) ?? summed("num_pages") ?? sum(perRank(found.blocks ?? []));
  return {
    cacheTokens: count(summed("kv_cache_size_tokens")) ?? count(Number(smallest) * Number(blocks)),
    // A hybrid model's groups of layers differ in their blocks, and events use those of full attention.
    blockSize: count(labels.effective_attention_block_size) ?? smallest,
  };
}

function requestsByRank(gauges: readonly (readonly MetricSample[])[]): Record<number, number> {
  const requests: Record<number, number> = {};
  for (const samples of gauges) {
    for (const [rank, value] of byRank(samples))
      requests[Number(rank)] = (requests[Number(rank)] ?? 0) + value;
  }
  return requests;
}

/** A counter's labels break it down, so all of its samples add up. */
function total(samples: readonly MetricSample[] = []): number | undefined {
  return sum(samples.map(({ value }) => value));
}

function rankOf({ labels }: MetricSample): string | undefined {
  return labels.engine ?? labels.dp_rank;
}

export function isRank(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 0 && (value as number) <= MAX_RANK;
}

/**
 * One value for each data-parallel rank. Other labels repeat a rank's figure (tensor parallelism) or
 * break it down (priorities), so within a rank the largest is the whole.
 */
function byRank(
  samples: readonly MetricSample[],
  read = ({ value }: MetricSample): number => value,
): Map<string | undefined, number> {
  const ranks = new Map<string | undefined, number>();
  for (const sample of samples) {
    const rank = rankOf(sample);
    const value = read(sample);
    if (value >= (ranks.get(rank) ?? 0) && value <= Number.MAX_SAFE_INTEGER) ranks.set(rank, value);
  }
  return ranks;
}

function perRank(...samples: Parameters<typeof byRank>): number[] {
  return [...byRank(...samples).values()];
}

/** vLLM leaves every past combination of adapters on the page, each with the time when it held. */
function adaptersOf(samples: readonly MetricSample[]): Load["lora"] {
  if (samples.length === 0) return undefined;
  const { labels } = samples.reduce((newest, sample) => (sample.value >= newest.value ? sample : newest));
  const names = (list = ""): string[] => list.split(",").flatMap((name) => name.trim() || []);
  const running = names(labels.running_lora_adapters);
  return {
    running,
    // An adapter that has requests of both kinds takes one slot.
    waiting: names(labels.waiting_lora_adapters).filter((name) => !running.includes(name)),
    max: count(labels.max_lora) ?? 0,
  };
}

function count(value: string | number | undefined): number | undefined {
  const number = Number(value);
  return Number.isSafeInteger(number) && number > 0 ? number : undefined;
}

function sum(values: readonly number[]): number | undefined {
  return values.length > 0 ? values.reduce((total, value) => total + value) : undefined;
}

import { findSamples, type Sample, type Series } from "./metrics-page.ts";

/** What a model server says about itself. A figure that it does not export is undefined, never zero. */
export interface Load {
  waiting: number | undefined;
  running: number | undefined;
  /** From 0 to 1. Cached blocks that could be evicted do not count. */
  kvUsage: number | undefined;
  cacheTokens: number | undefined;
}

/** For each figure, its spellings. The first that a page has is used. */
export type LoadSeries = Record<keyof Load, readonly Series[]>;

export function readLoad(page: Buffer, series: LoadSeries): Load {
  const ranks = (figure: keyof Load, read: (sample: Sample) => number = ({ value }) => value): number[] =>
    perRank(firstPresent(page, series[figure]), read);
  const usage = ranks("kvUsage");
  const totalUsage = sum(usage);
  return {
    waiting: sum(ranks("waiting")),
    running: sum(ranks("running")),
    kvUsage: totalUsage && Math.min(1, totalUsage / usage.length),
    cacheTokens: sum(ranks("cacheTokens", capacityInTokens)),
  };
}

function firstPresent(page: Buffer, spellings: readonly Series[]): Sample[] {
  for (const series of spellings) {
    const samples = findSamples(page, series);
    if (samples.length > 0) return samples;
  }
  return [];
}

/**
 * One value for each data-parallel rank. Other labels repeat a rank's figure (tensor parallelism) or
 * break it down (priorities), so within a rank the largest is the whole.
 */
function perRank(samples: readonly Sample[], read: (sample: Sample) => number): number[] {
  const ranks = new Map<string | undefined, number>();
  for (const sample of samples) {
    const rank = sample.labels.engine ?? sample.labels.dp_rank;
    const value = read(sample);
    if (value >= (ranks.get(rank) ?? 0)) ranks.set(rank, value);
  }
  return [...ranks.values()];
}

function capacityInTokens({ labels }: Sample): number {
  return Number(labels.block_size ?? labels.page_size) * Number(labels.num_gpu_blocks ?? labels.num_pages);
}

function sum(values: readonly number[]): number | undefined {
  return values.length > 0 ? values.reduce((total, value) => total + value) : undefined;
}

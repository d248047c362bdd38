import { MOONCAKE_BLOCK as BLOCK } from "../../lib/simulation/replay/mooncake.ts";
import { type Trace, type TracedRequest, traceOf } from "../../lib/simulation/replay/trace.ts";
import { between, type Random, seeded } from "../../lib/simulation/simulator/text.ts";

const REQUESTS = 12_000;
const MEAN_GAP_MS = 100;

/** Prompts are built from whole blocks of ids that nothing else has. */
class Prompts {
  readonly random: Random;
  #nextId = 0;
  #now = 0;

  constructor(seed: string) {
    this.random = seeded(seed);
  }

  fresh(low: number, high: number): number[] {
    const blocks = between(this.random, Math.ceil(low / BLOCK), Math.ceil(high / BLOCK));
    return Array.from({ length: blocks }, () => this.#nextId++);
  }

  /** Poisson arrivals. */
  nextTime(meanGapMs: number = MEAN_GAP_MS): number {
    this.#now -= meanGapMs * Math.log(1 - this.random());
    return this.#now;
  }

  request(blockNames: number[], at: number = this.nextTime()): TracedRequest {
    const promptTokens = blockNames.length * BLOCK - between(this.random, 1, BLOCK - 1);
    return { at, promptTokens, outputTokens: between(this.random, 50, 450), blockNames };
  }
}

const repeat = <T>(count: number, make: () => T): T[] => Array.from({ length: count }, make);

const GENERATORS: Record<string, (seed: string) => TracedRequest[]> = {
  /** 600 system prompts, some far more used than others. Together they would fill four pods. */
  "shared-prompts"(seed) {
    const prompts = new Prompts(seed);
    const systems = repeat(600, () => prompts.fresh(2000, 12_000));
    return repeat(REQUESTS, () => {
      const system = systems[Math.floor(systems.length * prompts.random() ** 2)] ?? [];
      return prompts.request([...system, ...prompts.fresh(500, 2000)]);
    });
  },

  "multi-turn"(seed) {
    const prompts = new Prompts(seed);
    const system = prompts.fresh(1000, 1000);
    const meanTurns = 6;
    const conversations = repeat(REQUESTS / meanTurns, () => {
      let [history, time] = [system, prompts.nextTime(MEAN_GAP_MS * meanTurns)];
      return repeat(between(prompts.random, 1, 2 * meanTurns - 1), () => {
        history = [...history, ...prompts.fresh(500, 4000)];
        time += between(prompts.random, 20_000, 120_000);
        return prompts.request(history, time);
      });
    });
    // The long tail of last turns would make the pool look idler than it is.
    const end = prompts.nextTime();
    return conversations.flat().filter(({ at }) => at < end);
  },

  "hot-prefix"(seed) {
    const prompts = new Prompts(seed);
    const hot = prompts.fresh(8000, 8000);
    return repeat(REQUESTS, () => prompts.request([...hot, ...prompts.fresh(500, 2000)]));
  },

  "no-sharing"(seed) {
    const prompts = new Prompts(seed);
    return repeat(REQUESTS, () =>
      prompts.request(prompts.fresh(500, prompts.random() < 0.1 ? 32_000 : 8000)),
    );
  },
};

export function generatedWorkloads(seeds: readonly string[]): [name: string, draws: Trace[]][] {
  return Object.entries(GENERATORS).map(([name, generate]) => [
    name,
    seeds.map((seed) => traceOf(generate(seed), BLOCK)),
  ]);
}

/** A reasoning model's replies, of up to 6,000 tokens, which grow to need more room than their prompts. */
export function longReplies(seed: string): Trace {
  const prompts = new Prompts(seed);
  const requests = repeat(REQUESTS / 2, () => ({
    ...prompts.request(prompts.fresh(500, 2500)),
    outputTokens: between(prompts.random, 300, 6000),
  }));
  return traceOf(requests, BLOCK);
}

import type { CacheEvent } from "../../picker/cache/events.ts";
import type { EngineTotals, Load } from "../../picker/engines/load.ts";
import { Engine, type EngineModel, type Job } from "../simulator/engine.ts";
import type { PodModel } from "./engine-model.ts";
import type { Timeline } from "./timeline.ts";

/** An engine that takes its steps in virtual time. */
export class VirtualPod {
  readonly model: PodModel;
  readonly engine: Engine;
  readonly #time: Timeline;
  #isBusy = false;

  constructor(model: EngineModel & PodModel, time: Timeline, onEvents?: (events: CacheEvent[]) => void) {
    this.model = model;
    this.engine = new Engine(model, onEvents);
    this.#time = time;
  }

  /** What a scrape would read. */
  get metrics(): Load {
    const { load, totals, model } = this.engine;
    const { waiting, running, kvUsage } = load;
    const { generatedTokens, promptTokens } = totals;
    return { waiting, running, kvUsage, generatedTokens, promptTokens, cacheTokens: model.cacheTokens };
  }

  get totals(): EngineTotals {
    const { generatedTokens, firstTokens, firstTokenMs } = this.engine.totals;
    return {
      firstTokens,
      firstTokenSeconds: firstTokenMs / 1000,
      interTokens: generatedTokens - firstTokens,
    };
  }

  submit(job: Job): void {
    const arrivedAt = this.#time.now;
    this.#time.after((1000 * job.promptTokens) / this.model.tokenizeTokensPerSecond, () => {
      this.engine.submit(job, arrivedAt);
      if (!this.#isBusy) this.#step();
    });
  }

  #step(): void {
    const batch = this.engine.step();
    this.#isBusy = batch !== undefined;
    if (!batch) return;
    this.#time.after(batch.durationMs, () => {
      batch.finish(this.#time.now);
      this.#step();
    });
  }
}

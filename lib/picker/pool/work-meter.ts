import type { EngineWork } from "../scheduler/engine-speed.ts";
import type { PrefillQueue } from "../scheduler/prefill-queue.ts";

/** A reading of the meter. All but `at` only make sense as differences. */
export interface WorkReading {
  at: number;
  prefillWork: number;
  requestMs: number;
  contextTokenMs: number;
}

/** Adds up an endpoint's work over time, so that a request's duration can be set against all that ran beside it. */
export class WorkMeter {
  readonly #prefill: PrefillQueue;
  readonly #totals = { at: 0, requestMs: 0, contextTokenMs: 0 };
  #requests = 0;
  #contextTokens = 0;

  constructor(prefill: PrefillQueue) {
    this.#prefill = prefill;
  }

  /** Call whenever the batch changes. */
  setBatch(requests: number, contextTokens: number, at: number): void {
    this.#advance(at);
    this.#requests = requests;
    this.#contextTokens = contextTokens;
  }

  read(at: number): WorkReading {
    this.#advance(at);
    const { requestMs, contextTokenMs } = this.#totals;
    return { at, prefillWork: this.#prefill.doneAt(at), requestMs, contextTokenMs };
  }

  /** The work since an earlier reading, in which the engine took this many steps. */
  since(start: WorkReading, steps: number, at: number): EngineWork {
    const end = this.read(at);
    return {
      prefillWork: Math.max(0, end.prefillWork - start.prefillWork),
      steps,
      requests: (end.requestMs - start.requestMs) / (at - start.at),
      contextTokens: (end.contextTokenMs - start.contextTokenMs) / (at - start.at),
    };
  }

  #advance(at: number): void {
    const totals = this.#totals;
    totals.requestMs += this.#requests * (at - totals.at);
    totals.contextTokenMs += this.#contextTokens * (at - totals.at);
    totals.at = at;
  }
}

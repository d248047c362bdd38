import type { TokenizerSource, Warn } from "./files.ts";
import { LoadFailure } from "./load-failure.ts";
import type { Skipped } from "./skip.ts";
import type { FromWorker, LoadedTokenizer, ToWorker } from "./worker.ts";

/** Where scripts/build.ts put the worker in the binary. */
declare const TOKENIZER_WORKER: string | undefined;
const WORKER: string =
  typeof TOKENIZER_WORKER === "string" ? TOKENIZER_WORKER : new URL("worker.ts", import.meta.url).href;

const SHORT_JOB_CHARS = 32_768;
/** Up to a second of work. A pick that waited longer would lose more than exact ids gain, and hold memory. */
const BACKLOG_CHARS = { fast: 6 * 2 ** 20, library: 2 ** 21 };

type Answer = Uint32Array[] | Skipped;

interface Job {
  id: number;
  chunks: string[];
  chars: number;
  answer(answer: Answer): void;
}

interface ThreadEvents {
  warn: Warn;
  loaded(loaded: LoadedTokenizer): void;
  /** The last event: loading failed, or the worker died. */
  failed(failure: LoadFailure): void;
}

/**
 * The main thread's handle on the worker. Short and long jobs queue apart, and the first of each queue
 * is with the worker, so a short job never waits for a long one.
 */
export class TokenizerThread {
  readonly #worker = new Worker(WORKER);
  readonly #short: Job[] = [];
  readonly #long: Job[] = [];
  #backlogLimit = 0;
  #jobs = 0;
  #isClosed = false;

  constructor(origin: TokenizerSource, events: ThreadEvents) {
    const fail = (failure: LoadFailure): void => {
      if (this.#isClosed) return;
      this.close();
      events.failed(failure);
    };
    const crashed = (cause: string): void =>
      fail(new LoadFailure("crashed", `the tokenizer's thread stopped (${cause}); please report this`));
    this.#worker.addEventListener("error", ({ message }) => crashed(message));
    this.#worker.addEventListener("close", () => crashed("it exited"));
    this.#worker.onmessage = ({ data }: MessageEvent<FromWorker>): void => {
      if (this.#isClosed) return;
      if ("job" in data) this.#finish(data.job, data.encoded);
      else if ("warning" in data) events.warn(data.warning);
      else if ("failed" in data) {
        fail(new LoadFailure(data.failed.reason, data.failed.message, data.failed.retryAfterMs));
      } else {
        this.#backlogLimit = data.loaded.model ? BACKLOG_CHARS.fast : BACKLOG_CHARS.library;
        events.loaded(data.loaded);
      }
    };
    this.#send({ load: origin });
  }

  encode(chunks: string[]): Promise<Answer> {
    const chars = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    const queue = chars <= SHORT_JOB_CHARS ? this.#short : this.#long;
    const backlog = queue.reduce((sum, job) => sum + job.chars, 0);
    if (backlog > 0 && backlog + chars > this.#backlogLimit) return Promise.resolve({ skipped: "busy" });
    return new Promise((answer) => {
      if (queue.push({ id: this.#jobs++, chunks, chars, answer }) === 1) this.#startFirst(queue);
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#worker.terminate();
    for (const job of [...this.#short.splice(0), ...this.#long.splice(0)])
      job.answer({ skipped: "not_loaded" });
  }

  #finish(id: number, encoded: { ids: Uint32Array; ends: number[] } | undefined): void {
    const queue = this.#short[0]?.id === id ? this.#short : this.#long;
    const parts = encoded?.ends.map((end, index, ends) => encoded.ids.subarray(ends[index - 1] ?? 0, end));
    queue.shift()?.answer(parts ?? { skipped: "encode_failed" });
    this.#startFirst(queue);
  }

  #startFirst([first]: Job[]): void {
    if (first) this.#send({ job: first.id, chunks: first.chunks });
  }

  #send(message: ToWorker): void {
    this.#worker.postMessage(message);
  }
}

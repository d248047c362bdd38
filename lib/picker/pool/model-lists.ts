import { z } from "zod";
import type { AskEngine } from "./ask-engine.ts";
import type { TrackedEndpoint } from "./endpoint.ts";
import { ScrapeError } from "./metrics-connection.ts";

/** Shorter notices new adapters sooner, at more requests. Between reads, 404s reveal removed ones. */
const PERIOD_MS = 10_000;
/** The period after a 4xx, as from an engine that needs an API key. Each refusal is a line in its log. */
const REFUSED_PERIOD_MS = 600_000;
const TIMEOUT_MS = 5000;

const modelList = z.object({
  data: z
    .array(z.object({ id: z.string().max(512), parent: z.string().nullish() }))
    .min(1)
    .max(10_000),
});

const rankCount = z.int().min(1).max(256);
const serverInfo = z.object({ dp_size: rankCount, attn_dp_size: rankCount.nullish() });

/** Keeps each endpoint's `/v1/models` current. It also asks for the number of ranks where metrics may not show all. */
export class ModelLists {
  readonly #ask: AskEngine;
  readonly #dueAt = new WeakMap<TrackedEndpoint, number>();
  readonly #reading = new Map<TrackedEndpoint, { over: AbortController; done: Promise<void> }>();

  constructor(ask: AskEngine) {
    this.#ask = ask;
  }

  /** Reads the lists that are due. Resolves when all that are under way have been read, or could not be. */
  async update(endpoints: readonly TrackedEndpoint[], at: number): Promise<void> {
    for (const endpoint of endpoints) {
      const isDue = at >= (this.#dueAt.get(endpoint) ?? 0) || (endpoint.models && lacksRankCount(endpoint));
      if (!isDue || this.#reading.has(endpoint)) continue;
      const over = new AbortController();
      this.#dueAt.set(endpoint, at + PERIOD_MS);
      this.#reading.set(endpoint, { over, done: this.#read(endpoint, over, at) });
    }
    await Promise.all(this.#reading.values().map(({ done }) => done));
  }

  /** Discards the list of an engine that restarted, perhaps with another model. */
  forget(endpoint: TrackedEndpoint): void {
    endpoint.models = endpoint.rankCount = undefined;
    this.#dueAt.delete(endpoint);
  }

  close(): void {
    for (const { over } of this.#reading.values()) over.abort();
  }

  /** Undefined is for asking again. */
  async #rankCount(endpoint: TrackedEndpoint, { signal }: AbortController): Promise<number | undefined> {
    try {
      const info = serverInfo.parse(
        JSON.parse(String(await this.#ask(endpoint, { path: "/server_info", signal }))),
      );
      return Math.max(info.dp_size, info.attn_dp_size ?? 1);
    } catch {
      return signal.aborted ? undefined : 0;
    }
  }

  async #read(endpoint: TrackedEndpoint, over: AbortController, at: number): Promise<void> {
    using _ = setTimeout(() => over.abort(), TIMEOUT_MS).unref();
    try {
      const page = await this.#ask(endpoint, { path: "/v1/models", signal: over.signal });
      const { data } = modelList.parse(JSON.parse(String(page)));
      endpoint.models = new Map(data.map(({ id, parent }) => [id, { parent: parent ?? undefined }]));
      if (lacksRankCount(endpoint)) endpoint.rankCount = await this.#rankCount(endpoint, over);
    } catch (error) {
      endpoint.models = undefined;
      if (error instanceof ScrapeError && /HTTP 40[1345]/.test(error.message))
        this.#dueAt.set(endpoint, at + REFUSED_PERIOD_MS);
    } finally {
      this.#reading.delete(endpoint);
    }
  }
}

function lacksRankCount({ lastLoad, rankCount }: TrackedEndpoint): boolean {
  return lastLoad?.namesEveryRank === false && rankCount === undefined;
}

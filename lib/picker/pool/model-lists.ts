import { z } from "zod";
import type { TrackedEndpoint } from "./endpoint.ts";
import { type MetricsAddress, MetricsConnection, ScrapeError } from "./metrics-connection.ts";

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

type AccessTo = (endpoint: TrackedEndpoint) => Pick<MetricsAddress, "tls" | "apiKey">;

/** Keeps each endpoint's `/v1/models` current. */
export class ModelLists {
  readonly #accessTo: AccessTo;
  readonly #dueAt = new WeakMap<TrackedEndpoint, number>();
  readonly #reading = new Map<TrackedEndpoint, { page: MetricsConnection; done: Promise<void> }>();

  constructor(accessTo: AccessTo) {
    this.#accessTo = accessTo;
  }

  /** Reads the lists that are due. Resolves when all that are under way have been read, or could not be. */
  async update(endpoints: readonly TrackedEndpoint[], at: number): Promise<void> {
    for (const endpoint of endpoints) {
      if (at < (this.#dueAt.get(endpoint) ?? 0) || this.#reading.has(endpoint)) continue;
      const { ip, port, host } = endpoint;
      const page = new MetricsConnection({ ip, port, host, path: "/v1/models", ...this.#accessTo(endpoint) });
      this.#dueAt.set(endpoint, at + PERIOD_MS);
      this.#reading.set(endpoint, { page, done: this.#read(endpoint, page, at) });
    }
    await Promise.all(this.#reading.values().map(({ done }) => done));
  }

  /** Discards the list of an engine that restarted, perhaps with another model. */
  forget(endpoint: TrackedEndpoint): void {
    endpoint.models = undefined;
    this.#dueAt.delete(endpoint);
  }

  close(): void {
    for (const { page } of this.#reading.values()) page.drop(new Error("closed"));
  }

  async #read(endpoint: TrackedEndpoint, page: MetricsConnection, at: number): Promise<void> {
    using _ = setTimeout(() => page.drop(new Error("no answer in time")), TIMEOUT_MS).unref();
    try {
      const { data } = modelList.parse(JSON.parse(String(await page.read())));
      endpoint.models = new Map(data.map(({ id, parent }) => [id, { parent: parent ?? undefined }]));
    } catch (error) {
      endpoint.models = undefined;
      if (error instanceof ScrapeError && /HTTP 40[1345]/.test(error.message))
        this.#dueAt.set(endpoint, at + REFUSED_PERIOD_MS);
    } finally {
      page.drop(new Error("done"));
      this.#reading.delete(endpoint);
    }
  }
}

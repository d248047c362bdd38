import type { Exclusion } from "../../scheduler/schedule.ts";
import type { TrackedEndpoint } from "../endpoint.ts";

/** Longer than clients wait between retries, which is up to 8 s in OpenAI's and Anthropic's libraries. */
const MEMORY_MS = 15_000;
const MAX_BODIES = 4096;

/** Where each request body has lately failed, by its hash, so that a client's retry goes somewhere else. */
export class FailedBodies {
  /** The latest failure is last. */
  readonly #bodies = new Map<bigint, { at: number; endpoints: Set<TrackedEndpoint> }>();

  exclusion(body: bigint, at: number): Exclusion<TrackedEndpoint> | undefined {
    const endpoints = this.#failedAt(body, at);
    return endpoints && { name: "retry", excludes: (endpoint) => endpoints.has(endpoint) };
  }

  /** Records a failure. Returns whether this body had failed before. */
  failed(body: bigint, endpoints: readonly TrackedEndpoint[], at: number): boolean {
    const earlier = this.#failedAt(body, at);
    this.#bodies.delete(body);
    this.#bodies.set(body, { at, endpoints: new Set([...(earlier ?? []), ...endpoints]) });
    for (const [oldest, failure] of this.#bodies) {
      if (this.#bodies.size <= MAX_BODIES && at - failure.at < MEMORY_MS) break;
      this.#bodies.delete(oldest);
    }
    return earlier !== undefined;
  }

  /** The body is not to blame, so its next failure counts against the endpoint again. */
  succeeded(body: bigint): void {
    this.#bodies.delete(body);
  }

  #failedAt(body: bigint, at: number): Set<TrackedEndpoint> | undefined {
    const failure = this.#bodies.get(body);
    return failure && at - failure.at < MEMORY_MS ? failure.endpoints : undefined;
  }
}

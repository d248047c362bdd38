import type { Outcome } from "../pick.ts";
import type { TrackedEndpoint } from "./endpoint.ts";
import type { WorkReading } from "./work-meter.ts";

/**
 * A prompt waits out half of the step that is under way, and then takes one of its own. Async scheduling adds
 * another, which is learned as overhead: counting it here routed no better.
 */
export const STEPS_TO_FIRST_TOKEN = 1.5;

/** Teaches the endpoints' speeds from one request: its wait for the first token, and its reply. */
export class RequestTimer {
  readonly #computing: TrackedEndpoint;
  readonly #destination: TrackedEndpoint;
  readonly #isStreamed: boolean;
  readonly #promptTokens: number;
  readonly #start: WorkReading;
  /** The work of this prompt and those ahead of it. */
  readonly #queuedWork: number;
  /** Where the destination's part began, once that is known. */
  #replyStart: WorkReading | undefined;

  /** Call once the prompt has joined the prefill queue. */
  constructor(
    computing: TrackedEndpoint,
    destination: TrackedEndpoint,
    { isStreamed, promptTokens }: { isStreamed: boolean; promptTokens: number },
    at: number,
  ) {
    this.#computing = computing;
    this.#destination = destination;
    this.#isStreamed = isStreamed;
    this.#promptTokens = promptTokens;
    this.#start = computing.work.read(at);
    this.#queuedWork = computing.prefill.tokensAt(at);
    this.#replyStart = computing === destination ? this.#start : undefined;
  }

  firstByte(at: number): void {
    // A whole response's first byte comes with its last token.
    if (!this.#isStreamed) return;
    const { work, speed } = this.#computing;
    const beside = work.since(this.#start, STEPS_TO_FIRST_TOKEN, at);
    const own = { prefillWork: this.#queuedWork, promptTokens: this.#promptTokens };
    speed.learn({ ...beside, ...own }, at - this.#start.at, at);
    this.#replyStart ??= this.#destination.work.read(at);
  }

  /** Only for a request that succeeded, or whose response will not be seen. */
  end({ usage, chunks }: Outcome, at: number): void {
    // An embedding reports input alone, and takes one step.
    const tokens = usage?.outputTokens || (this.#isStreamed ? chunks : usage?.inputTokens && 1);
    for (const { metricsTimer } of [this.#computing, this.#destination]) metricsTimer.isNeeded = !tokens;
    if (!tokens) return;
    const { work, speed, recent } = this.#destination;
    recent.replies.add(1, at);
    recent.outputTokens.add(tokens, at);
    const start = this.#replyStart;
    const promptTokens = start === this.#start ? this.#promptTokens : 0;
    if (start) speed.learn({ ...work.since(start, tokens, at), promptTokens }, at - start.at, at);
  }
}

import type { EngineSpeed } from "./engine-speed.ts";

type Speed = Pick<EngineSpeed, "prefillMs" | "prefillDoubt">;

/** A prompt in the prefill queue. */
export interface QueuedPrompt {
  readonly tokens: number;
  /** Its first token will be seen, so until then nothing behind it can be taken for done. */
  readonly isWatched: boolean;
}

/**
 * How many prompt tokens an endpoint has yet to compute. An engine reports only how many requests
 * wait, and one of 100,000 tokens delays the next as much as a hundred short ones do. So this follows
 * the line itself: it drains at the speed seen so far, and is corrected by each first token.
 * Tokens are counted as `prefillWork` weighs them.
 */
export class PrefillQueue {
  /** The prompts that are not known or believed to be done, oldest first. */
  readonly #queue: QueuedPrompt[] = [];
  /** Those that have left the queue unseen, until a first token or the doubt in the speed says that they are done. */
  #unconfirmed: { prompt: QueuedPrompt; until: number }[] = [];
  #tokens = 0;
  /** When the prompt at the head began to be computed. */
  #startedAt = 0;
  /** How many at the end of the line the engine says it has not begun. */
  #waiting = 0;
  #joined = 0;
  readonly #speed: Speed;

  constructor(speed: Speed) {
    this.#speed = speed;
  }

  get tokensPerMs(): number {
    return 1 / this.#speed.prefillMs(1);
  }

  /** As of the latest call that was given the time. */
  get prompts(): number {
    return this.#queue.length;
  }

  /** The most that may be left, as of the latest to join. It counts in full each prompt that may not be done. */
  get mostTokens(): number {
    return this.#unconfirmed.reduce((sum, { prompt }) => sum + prompt.tokens, this.#tokens);
  }

  /** All that the endpoint is believed to have computed so far. */
  doneAt(at: number): number {
    return this.#joined - this.tokensAt(at);
  }

  /** With `lagMs`, the prompt at the head is taken to end that much later. */
  tokensAt(at: number, lagMs = 0): number {
    this.#advance(at);
    const first = this.#queue[0];
    if (!first || this.#waiting >= this.#queue.length) return this.#tokens;
    return this.#tokens - Math.min(first.tokens, this.tokensPerMs * (at - lagMs - this.#startedAt));
  }

  join(tokens: number, at: number, isWatched: boolean): QueuedPrompt {
    this.#advance(at);
    this.#unconfirmed = this.#unconfirmed.filter(({ until }) => until > at);
    if (this.#queue.length === 0) this.#startedAt = at;
    // Whole numbers add up exactly, so an empty queue holds nothing.
    const prompt = { tokens: Math.round(tokens), isWatched };
    this.#queue.push(prompt);
    this.#tokens += prompt.tokens;
    this.#joined += prompt.tokens;
    return prompt;
  }

  /** The prompt's first token has come, so it and all before it are done. */
  finish(prompt: QueuedPrompt, at: number): void {
    const index = this.#queue.indexOf(prompt);
    const confirmed =
      index >= 0 ? Infinity : this.#unconfirmed.findIndex((each) => each.prompt === prompt) + 1;
    this.#unconfirmed.splice(0, confirmed);
    if (index >= 0) this.#remove(0, index + 1, at);
  }

  /** Removes a prompt whose request ended with no first token seen. */
  leave(prompt: QueuedPrompt, at: number): void {
    const index = this.#queue.indexOf(prompt);
    if (index >= 0) this.#remove(index, 1, at);
    else this.#unconfirmed = this.#unconfirmed.filter((each) => each.prompt !== prompt);
  }

  /** The engine has none of these prompts. */
  clear(at: number): void {
    this.#unconfirmed = [];
    this.#remove(0, this.#queue.length, at);
  }

  /** The engine says that this many requests have not begun. */
  observe(waiting: number, at: number): void {
    this.#advance(at);
    if (this.#waiting >= this.#queue.length) this.#startedAt = at;
    this.#waiting = waiting;
  }

  /** Removes the non-streamed prompts that should be computed by now. */
  #advance(at: number): void {
    for (let first = this.#queue[0]; first && !first.isWatched; first = this.#queue[0]) {
      const takesMs = first.tokens / this.tokensPerMs;
      const doneAt = this.#startedAt + takesMs;
      if (doneAt > at || this.#waiting >= this.#queue.length) return;
      this.#unconfirmed.push({ prompt: first, until: this.#startedAt + this.#speed.prefillDoubt * takesMs });
      this.#remove(0, 1, doneAt);
    }
  }

  #remove(index: number, count: number, at: number): void {
    for (const { tokens } of this.#queue.splice(index, count)) this.#tokens -= tokens;
    if (index === 0) this.#startedAt = at;
  }
}

import { MAX_MESSAGE_MIB, type StreamMark } from "../events.ts";
import type { Batch, Replay } from "./replay.ts";

/** Limits on live batches buffered during a replay: more memory, or a gap after a slow replay. */
const MAX_HELD_BYTES = 2 * MAX_MESSAGE_MIB * 2 ** 20;
const MAX_HELD_BATCHES = 10_000;
/** An engine keeps 10,000 batches, and its socket may overflow after each 1,000. */
const MAX_REPLAYS = 16;

interface OrderedSink {
  batch(payload: Buffer): void;
  /** `lost` counts batches. */
  mark(mark: StreamMark, lost?: number): void;
}

/** Puts one publisher's batches in order, once each, and says where it restarted or some were lost. */
export class Sequencer {
  readonly #sink: OrderedSink;
  #replay: Replay | undefined;
  /** Undefined until the first batch. */
  #next: number | undefined;
  #lastDigest = 0n;
  /** A live batch below this is a restart. From here up to `next`, it is one that a replay already gave. */
  #floor = 0;
  /** Live batches that wait for a replay to end. */
  #held: Batch[] | undefined;
  #heldBytes = 0;

  constructor(sink: OrderedSink) {
    this.#sink = sink;
  }

  /** Call on each new connection, to fetch what happened without one. */
  connected(replay: Replay): void {
    this.#replay = replay;
    this.#floor = this.#next ?? 0;
    // Batches buffered from the old connection would look like a restart.
    if (this.#held) this.#held.length = 0;
    else void this.#catchUp([]);
  }

  receive(batch: Batch): void {
    if (this.#held) {
      // A batch that overflows the buffer is dropped, and later detected as a gap.
      this.#heldBytes += batch.payload.length;
      if (this.#heldBytes <= MAX_HELD_BYTES && this.#held.length < MAX_HELD_BATCHES) this.#held.push(batch);
      return;
    }
    if (batch.sequence < this.#floor) this.restart();
    if (batch.sequence > (this.#next ?? 0)) void this.#catchUp([batch]);
    else this.#takeLive(batch);
  }

  restart(): void {
    this.#sink.mark("cleared");
    this.#next = 0;
    this.#floor = 0;
  }

  async #catchUp(held: Batch[]): Promise<void> {
    this.#held = held;
    this.#heldBytes = 0;
    for (let round = 0; round < MAX_REPLAYS; round++) if (!(await this.#replayOnce())) break;
    this.#held = undefined;
    // A replay has been tried for these, so a gap among them is final.
    for (const batch of held) {
      if (batch.sequence < this.#floor) this.restart();
      this.#takeLive(batch);
    }
  }

  /**
   * Asks again for the last batch that we have. If the publisher's differs, or it has none, then it has
   * restarted, even though its numbers may have caught up with ours. Returns whether to replay again.
   */
  async #replayOnce(): Promise<boolean> {
    const last = this.#next ? this.#next - 1 : undefined;
    let replies = 0;
    let restarted = false;
    let skipped = false;
    const ended = await this.#replay?.(last ?? 0, (batch) => {
      if (replies++ === 0 && batch.sequence === last) {
        restarted = Bun.hash.wyhash(batch.payload) !== this.#lastDigest;
        return !restarted;
      }
      // A first reply that skips means that history has expired; a later one, that the sender overflowed.
      skipped = replies > 1 && batch.sequence !== this.#next;
      if (!skipped) this.#take(batch);
      return !skipped;
    });
    if (last !== undefined && (restarted || (ended && replies === 0))) {
      this.restart();
      return true;
    }
    const advanced = (this.#next ?? 0) > (last ?? -1) + 1;
    return advanced && !ended;
  }

  #takeLive(batch: Batch): void {
    this.#floor = batch.sequence + 1;
    this.#take(batch);
  }

  #take({ sequence, payload }: Batch): void {
    if (this.#next === undefined) {
      if (sequence === 0) this.#sink.mark("started");
    } else if (sequence < this.#next) {
      return;
    } else if (sequence > this.#next) {
      this.#sink.mark("gap", sequence - this.#next);
    }
    this.#next = sequence + 1;
    this.#lastDigest = Bun.hash.wyhash(payload);
    this.#sink.batch(payload);
  }
}

import { type Limit, MAX_MESSAGE_BYTES, UPLOAD_DEADLINE_MS, UPLOAD_IDLE_MS } from "./limits.ts";

/** A transfer that has not moved for this long is the first to give way. A lost packet pauses one for less. */
const STALLED_MS = 1000;
const SWEEP_MS = 1000;
/** How much shares may grow between two measurements of the process's memory. */
const MEASURE_EVERY_BYTES = 8 * 2 ** 20;

/** The process that the budget is part of. */
export interface Memory {
  /** How much more it may take. */
  spareBytes(): number;
  /** A body of this size is now garbage. */
  released(bytes: number): void;
}

interface BudgetOptions {
  now?(): number;
  memory?: Memory;
}

export interface Holder {
  /** The request's priority. Defaults to 0. */
  readonly priority?: number;
  /** The share is gone, so the holder must end its request and drop the bytes. */
  overflowed(limit: Limit): void;
}

/** What the bytes wait for: the peer to send the rest, the peer to read them, or this process. */
type Activity = "receiving" | "sending" | "waiting";

export interface Share {
  /** Sets the share's size, and counts as progress. False if it does not fit, which the holder is told too. */
  hold(bytes: number, activity: Activity): boolean;
  release(): void;
}

interface Account {
  holder: Holder;
  bytes: number;
  activity: Activity;
  startedAt: number;
  movedAt: number;
}

/**
 * A limit on the bytes that all requests hold together. When it is reached, stalled transfers give way first,
 * then the lowest priority, then the largest. So no request is refused while a worse one keeps its place.
 */
export class Budget {
  readonly limit: number;
  readonly memory: Memory | undefined;
  readonly #now: () => number;
  readonly #accounts = new Set<Account>();
  #used = 0;
  /** Below `limit` while the process is short of memory. */
  #available: number;
  #grownBytes = 0;

  constructor(limit: number, { now = (): number => performance.now(), memory }: BudgetOptions = {}) {
    this.limit = this.#available = limit;
    this.#now = now;
    this.memory = memory;
    setInterval(() => this.expireUploads(), SWEEP_MS).unref();
  }

  get used(): number {
    return this.#used;
  }

  share(holder: Holder): Share {
    const account: Account = { holder, bytes: 0, activity: "waiting", startedAt: 0, movedAt: 0 };
    return {
      hold: (bytes, activity) => this.#hold(account, bytes, activity),
      release: () => this.#release(account),
    };
  }

  expireUploads(): void {
    const now = this.#now();
    for (const account of this.#accounts) {
      const isLate = now - account.movedAt > UPLOAD_IDLE_MS || now - account.startedAt > UPLOAD_DEADLINE_MS;
      if (isLate && account.activity === "receiving") this.#evict(account, "deadline");
    }
  }

  #hold(account: Account, bytes: number, activity: Activity): boolean {
    if (bytes === 0) {
      this.#release(account);
      return true;
    }
    account.movedAt = this.#now();
    if (account.bytes === 0) account.startedAt = account.movedAt;
    this.#accounts.add(account);
    if (bytes > account.bytes) this.#measure(bytes - account.bytes);
    this.#used += bytes - account.bytes;
    account.bytes = bytes;
    account.activity = activity;
    if (bytes > this.limit) this.#evict(account, "message");
    while (this.#used > this.#available) this.#evict(this.#worst(account), "budget");
    return account.bytes > 0;
  }

  /** One body of the largest size always fits, so a process that is large for other reasons still serves. */
  #measure(growth: number): void {
    this.#grownBytes += growth;
    if (this.#grownBytes < MEASURE_EVERY_BYTES || !this.memory) return;
    this.#grownBytes = 0;
    const measured = Math.max(MAX_MESSAGE_BYTES, this.#used + this.memory.spareBytes());
    this.#available = Math.min(this.limit, measured);
  }

  /** Of equals it is the one that asks, so that requests nearer their end can finish. */
  #worst(asking: Account): Account {
    const isStalled = ({ activity, movedAt }: Account): number =>
      Number(activity !== "waiting" && asking.movedAt - movedAt > STALLED_MS);
    let worst = asking;
    for (const other of this.#accounts) {
      const order =
        isStalled(other) - isStalled(worst) ||
        (worst.holder.priority ?? 0) - (other.holder.priority ?? 0) ||
        other.bytes - worst.bytes;
      if (order > 0) worst = other;
    }
    return worst;
  }

  #evict(account: Account, limit: Limit): void {
    this.#release(account);
    account.holder.overflowed(limit);
  }

  #release(account: Account): void {
    if (account.bytes === 0) return;
    this.#used -= account.bytes;
    account.bytes = 0;
    this.#accounts.delete(account);
  }
}

import type { PluginWith, QueuedRequest } from "../scheduler/plugin.ts";

/** Clients choose flow ids, and each release looks at every flow. Further ids share one. */
const MAX_FLOWS = 1000;
const OVERFLOW = "";

interface Limits {
  maxBytes: number;
  maxRequests: number;
}

export interface BandPolicy extends Limits {
  urgency: PluginWith<"urgency">["urgency"];
  turns: PluginWith<"turns">["turns"];
}

export interface FlowPolicy extends Limits {
  ttlMs: number;
  /** The TTL of a request that finds no endpoint in the pool. With 0 it does not wait. */
  emptyPoolTtlMs: number;
  releases: PluginWith<"releases">["releases"];
  bandFor(priority: number): BandPolicy;
}

interface Ticket {
  priority: number;
  flow: string;
  bytes: number;
  headers: QueuedRequest["headers"];
  signal: AbortSignal | undefined;
  isPoolEmpty: boolean;
  /** Whether the endpoints that could take this request have room now. */
  hasRoom(): boolean;
}

export type Release = "dispatched" | "full" | "expired" | "cancelled";

interface Item {
  ticket: Ticket;
  urgency: number;
  enqueuedAt: number;
  leave(release: Release): void;
}

interface Flow {
  /** Most urgent first, and never empty. */
  items: Item[];
  servedAt: number;
}

class Usage {
  bytes = 0;
  requests = 0;

  fits({ bytes }: Ticket, { maxBytes, maxRequests }: Limits): boolean {
    return this.bytes + bytes <= maxBytes && this.requests < maxRequests;
  }

  add({ bytes }: Ticket, count: 1 | -1): void {
    this.bytes += count * bytes;
    this.requests += count;
  }
}

interface Band {
  policy: BandPolicy;
  usage: Usage;
  flows: Map<string, Flow>;
}

/**
 * Holds requests while the pool is saturated, where they can still be put in order; an engine's own
 * queue knows no priorities. While the first in line has no room, everything behind it waits too.
 */
export class FlowControl {
  readonly #policy: FlowPolicy;
  readonly #usage = new Usage();
  readonly #bands = new Map<number, Band>();
  #releases = 0;
  #ticker: Timer | undefined;
  #isClosed = false;

  /** `defaultBandBytes` bounds each band that sets no `maxBytes`. */
  constructor(policy: FlowPolicy, defaultBandBytes = 1e9) {
    const bandFor = (priority: number): BandPolicy => {
      const band = policy.bandFor(priority);
      return Number.isFinite(band.maxBytes) ? band : { ...band, maxBytes: defaultBandBytes };
    };
    this.#policy = { ...policy, bandFor };
  }

  get size(): number {
    return this.#usage.requests;
  }

  /** Admits, refuses or queues a request. Only a queued request gets a promise. */
  enter(ticket: Ticket): Release | Promise<Release> {
    if (this.#isClosed || ticket.signal?.aborted) return "cancelled";
    if (ticket.priority > this.#topPriority() && ticket.hasRoom()) return "dispatched";

    const band = this.#bands.get(ticket.priority) ?? {
      policy: this.#policy.bandFor(ticket.priority),
      usage: new Usage(),
      flows: new Map(),
    };
    if (!this.#usage.fits(ticket, this.#policy) || !band.usage.fits(ticket, band.policy)) return "full";
    const released = new Promise<Release>((resolve) => this.#enqueue(ticket, band, resolve));
    // Requests are released singly, so that each pick counts toward saturation before the next.
    this.#ticker ??= setInterval(() => this.#releaseOne(), 1);
    this.#releaseOne();
    return released;
  }

  /** Cancels every queued request, and any that arrives later. */
  close(): void {
    this.#isClosed = true;
    for (let item = this.#first()?.items[0]; item; item = this.#first()?.items[0]) item.leave("cancelled");
  }

  #enqueue(ticket: Ticket, band: Band, resolve: (release: Release) => void): void {
    const { priority, signal, headers } = ticket;
    const ttlMs = ticket.isPoolEmpty ? this.#policy.emptyPoolTtlMs : this.#policy.ttlMs;
    const id = band.flows.size < MAX_FLOWS || band.flows.has(ticket.flow) ? ticket.flow : OVERFLOW;
    const flow = band.flows.getOrInsert(id, { items: [], servedAt: this.#releases });
    const expiry = Number.isFinite(ttlMs) ? setTimeout(() => leave("expired"), ttlMs) : undefined;
    const cancel = (): void => leave("cancelled");

    const leave = (release: Release): void => {
      clearTimeout(expiry);
      signal?.removeEventListener("abort", cancel);
      flow.items.splice(flow.items.indexOf(item), 1);
      for (const usage of [this.#usage, band.usage]) usage.add(ticket, -1);
      if (flow.items.length === 0) band.flows.delete(id);
      if (band.flows.size === 0) this.#bands.delete(priority);
      resolve(release);
    };

    const enqueuedAt = performance.now();
    const urgency = band.policy.urgency({ enqueuedAt, deadline: enqueuedAt + ttlMs, headers });
    const item: Item = { ticket, urgency, enqueuedAt, leave };
    flow.items.splice(flow.items.findLastIndex((other) => other.urgency <= urgency) + 1, 0, item);
    for (const usage of [this.#usage, band.usage]) usage.add(ticket, 1);
    this.#bands.set(priority, band);
    signal?.addEventListener("abort", cancel);
  }

  #releaseOne(): void {
    const flow = this.#first();
    const item = flow?.items[0];
    if (!flow || !item) {
      clearInterval(this.#ticker);
      this.#ticker = undefined;
    } else if (item.ticket.hasRoom()) {
      flow.servedAt = ++this.#releases;
      item.leave("dispatched");
    }
  }

  #topPriority(): number {
    return Math.max(...this.#bands.keys());
  }

  /** The flow whose turn it is, in the highest band. Of equals, the one served longest ago. */
  #first(): Flow | undefined {
    const band = this.#bands.get(this.#topPriority());
    if (!band) return undefined;
    const flows = [...band.flows];
    const turns = band.policy.turns(
      flows.map(([id, { items, servedAt }]) => ({ id, head: items[0] as Item, servedAt })),
      performance.now(),
    );
    let first: { flow: Flow; turn: number } | undefined;
    for (const [index, [, flow]] of flows.entries()) {
      const turn = turns[index] as number;
      if (!first || turn < first.turn || (turn === first.turn && flow.servedAt < first.flow.servedAt))
        first = { flow, turn };
    }
    return first?.flow;
  }
}

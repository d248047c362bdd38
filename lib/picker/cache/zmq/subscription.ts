import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../../core/backoff.ts";
import type { EndpointEvents } from "../endpoint-events.ts";
import type { EventsError } from "../events.ts";
import { BatchDecoder } from "./batch.ts";
import { runZmtpSession } from "./link.ts";
import { batchOf, replayFrom } from "./replay.ts";
import { Sequencer } from "./sequencer.ts";
import { ZmtpError } from "./zmtp.ts";

const MAX_RETRY_MS = 5000;

export interface Ports {
  events: number;
  /** Tried in turn. */
  replay: readonly number[];
}

export function subscribeFrame(topic: string): Buffer {
  return Buffer.from(`\x01${topic}`);
}

/** Follows one rank's publisher, across connections, whichever side makes them. */
export class Subscription {
  readonly #source: EndpointEvents;
  readonly #rank: number;
  readonly #sequencer: Sequencer;
  readonly #closed = new AbortController();
  /** The connection that batches come over. */
  #live: Socket | undefined;
  #dialing: Socket | undefined;

  constructor(source: EndpointEvents, rank: number) {
    this.#source = source;
    this.#rank = rank;
    const decoder = new BatchDecoder();
    this.#sequencer = new Sequencer({
      batch: (payload) => source.take(decoder.decode(payload).events, rank),
      mark: (mark, lost) => source.mark(mark, rank, lost),
    });
  }

  get isLive(): boolean {
    return this.#live !== undefined;
  }

  /** Tries each candidate in turn, until closed. It rests while the publisher has dialed us. */
  async dial(candidates: readonly Ports[], topic: string): Promise<void> {
    const { signal } = this.#closed;
    let answered: Ports | undefined;
    for (let failures = 0; !signal.aborted; failures++) {
      const causes: [number, Error | undefined][] = [];
      for (const ports of candidates) {
        if (this.#live || signal.aborted) break;
        const startedAt = performance.now();
        const socket = connect({ host: this.#source.endpoint.ip, port: ports.events }).unref();
        this.#dialing = socket;
        const cause = await runZmtpSession(socket, "SUB", {
          ready: (send) => {
            send([subscribeFrame(topic)]);
            answered = ports;
            this.attach(socket, ports.replay);
          },
          message: (frames) => this.receive(frames),
        });
        if (this.#live === socket && performance.now() - startedAt > MAX_RETRY_MS) failures = 0;
        this.detach(socket, cause);
        // An engine keeps its port open for as long as it lives.
        if (answered === ports && !this.#live && describe(cause) === "ECONNREFUSED") {
          answered = undefined;
          this.#sequencer.restart();
        }
        causes.push([ports.events, cause]);
      }
      if (!this.#live && !signal.aborted && causes.length > 0)
        this.#source.linkDown(errorOf(causes, this.#source.endpoint.ip), this.#rank);
      await sleep(backoffMs(failures, MAX_RETRY_MS), undefined, { signal, ref: false }).catch(() => {});
    }
  }

  attach(socket: Socket, replayPorts: readonly number[]): void {
    this.#live?.destroy();
    this.#live = socket;
    this.#source.linkUp(this.#rank);
    const { ip } = this.#source.endpoint;
    this.#sequencer.connected(replayFrom(ip, replayPorts, this.#closed.signal));
  }

  receive(frames: Buffer[]): void {
    const batch = batchOf(frames);
    if (batch && Number.isSafeInteger(batch.sequence)) this.#sequencer.receive(batch);
    else this.#source.take(["malformed"], this.#rank);
  }

  detach(socket: Socket, cause: Error | undefined): void {
    if (this.#live !== socket) return;
    this.#live = undefined;
    if (cause instanceof ZmtpError)
      this.#source.drop(cause.reason === "too-large" ? "too-large" : "malformed");
    const message = `lost the connection to its publisher: ${describe(cause)}`;
    this.#source.linkDown({ reason: "disconnected", message }, this.#rank);
  }

  close(): void {
    this.#closed.abort();
    this.#live?.destroy();
    this.#dialing?.destroy();
    this.#source.unlink(this.#rank);
  }
}

function describe(cause: Error | undefined): string {
  return cause ? ((cause as NodeJS.ErrnoException).code ?? cause.message) : "it hung up";
}

function errorOf(causes: readonly [number, Error | undefined][], ip: string): EventsError {
  const advice = ip.includes(":")
    ? "vLLM and SGLang publish on IPv4 only, so give the picker the engine's IPv4 address, or relay the port inside the pod"
    : `start the engine with --kv-events-config and an endpoint such as tcp://*:${causes[0]?.[0]}`;
  const tried = causes.map(([port, cause]) => `port ${port} (${describe(cause)})`).join(" or ");
  return {
    reason:
      causes.map(([, cause]) => cause).find((cause) => cause instanceof ZmtpError)?.reason ?? "unreachable",
    message: `no cache events on ${tried}; ${advice}`,
  };
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Msg, NatsConnection } from "@nats-io/transport-node";
import { backoffMs } from "../../../core/backoff.ts";
import { messageOf } from "../../../core/failure.ts";
import { olderWorkerIdOf, workerIdOf } from "../../engines/worker-id.ts";
import type { EndpointEvents, EventCounts, EventTransport } from "../endpoint-events.ts";
import type { EventsError } from "../events.ts";
import { MAX_MESSAGE_MIB } from "../events.ts";
import { decodeRouterEvents, type RouterEvent } from "./router-events.ts";
import { type NatsServer, parseNatsUrl } from "./server-url.ts";

export interface NatsSettings {
  transport: "nats";
  url: string;
  /** A subject, whole or after `namespace.*.`. Defaults to those of every generation of Dynamo. */
  topic?: string;
}

const DEFAULT_SUBJECTS = [
  "namespace.*.component.*.kv_events",
  "namespace.*.component.*.kv-events",
  "namespace.*.component.*.endpoint.*.kv-events",
  // What is published to a JetStream stream reaches plain subscribers too. Its name is one token.
  "*.kv-events",
  "*.queue",
];
/** Dynamo has other queues. */
const OTHER_QUEUE = /(?<!kv[-_]events)\.queue$/;
const MAX_RETRY_MS = 5000;
const PING_MS = 10_000;

function subjectsOf(topic: string | undefined): string[] {
  if (!topic) return DEFAULT_SUBJECTS;
  if (!topic.includes(".")) return [`namespace.*.component.*.${topic}`];
  return [topic.startsWith("component.") ? `namespace.*.${topic}` : topic];
}

interface Worker {
  source: EndpointEvents;
  /** The ids that its pod's name gives. */
  hashed: readonly string[];
  /** By rank. */
  latest: Map<number, Pick<RouterEvent, "id" | "publisher">>;
}

/** One connection that carries every worker's events. */
export class NatsTransport implements EventTransport {
  readonly #total: EventCounts;
  readonly #closed = new AbortController();
  #connection: NatsConnection | undefined;
  #workers = new Map<EndpointEvents, Worker>();
  #byId = new Map<string, Worker[]>();
  #linkError: EventsError | undefined;
  #unknownWorkerId: string | undefined;

  constructor({ url, topic }: NatsSettings, total: EventCounts) {
    this.#total = total;
    const server = parseNatsUrl(url);
    if (server) void this.#stayConnected(server, subjectsOf(topic));
    else
      this.#linkError = {
        reason: "bad-url",
        message: "natsURL is not one server's URL; use nats://HOST:4222",
      };
  }

  get trouble(): EventsError | undefined {
    // A shared NATS server carries other pools' events too, so unknown workers alone are no fault.
    if (this.#linkError || !this.#unknownWorkerId || this.#total.received > 0) return this.#linkError;
    return {
      reason: "unknown-publisher",
      message: `events come from worker ${this.#unknownWorkerId}, and none yet from a pod of this pool; workers need Kubernetes discovery, or a worker_id label on their metrics`,
    };
  }

  follow(sources: readonly EndpointEvents[]): void {
    const known = this.#workers;
    this.#workers = new Map();
    this.#byId = new Map();
    for (const source of sources) {
      const { name, podName = name, load } = source.endpoint;
      const worker = known.get(source) ?? {
        source,
        hashed: [workerIdOf(podName), olderWorkerIdOf(podName)],
        latest: new Map(),
      };
      this.#workers.set(source, worker);
      if (load?.workerId && !worker.hashed.includes(source.workerId ?? "")) source.workerId = load.workerId;
      for (const id of new Set([...worker.hashed, source.workerId]))
        if (id) this.#byId.getOrInsert(id, []).push(worker);
      if (!known.has(source) && this.#connection) source.linkUp();
    }
  }

  close(): void {
    this.#closed.abort();
    void this.#connection?.close();
  }

  async #stayConnected({ address, login }: NatsServer, subjects: readonly string[]): Promise<void> {
    const { connect } = await import("@nats-io/transport-node");
    const { signal } = this.#closed;
    for (let failures = 0; !signal.aborted; failures++) {
      const startedAt = performance.now();
      let cause: unknown;
      try {
        // The client's own reconnection would hide why a server cannot be reached.
        const options = {
          servers: address,
          name: "kubectl-epp",
          reconnect: false,
          timeout: MAX_RETRY_MS,
          pingInterval: PING_MS,
        };
        cause = await this.#listen(await connect({ ...options, ...login }), subjects);
        if (performance.now() - startedAt > MAX_RETRY_MS) failures = 0;
      } catch (error) {
        cause = error;
      }
      this.#connection = undefined;
      if (signal.aborted) return;
      this.#linkError = errorOf(address, cause);
      for (const source of this.#workers.keys()) source.linkDown(undefined);
      await sleep(backoffMs(failures, MAX_RETRY_MS), undefined, { signal, ref: false }).catch(() => {});
    }
  }

  /** Resolves when the connection ends, with the cause. */
  async #listen(connection: NatsConnection, subjects: readonly string[]): Promise<unknown> {
    let refusal: Error | undefined;
    const callback = (error: Error | null, message: Msg): void => {
      refusal ??= error ?? undefined;
      if (error) void connection.close();
      else this.#receive(message);
    };
    try {
      for (const subject of subjects) connection.subscribe(subject, { callback });
      await connection.flush();
      if (refusal || this.#closed.signal.aborted) return refusal;
      this.#connection = connection;
      this.#linkError = undefined;
      for (const source of this.#workers.keys()) source.linkUp();
      return (await connection.closed()) ?? refusal;
    } catch (error) {
      return refusal ?? error;
    } finally {
      await connection.close();
    }
  }

  #receive({ subject, data }: Msg): void {
    if (OTHER_QUEUE.test(subject)) return;
    const events = data.length > MAX_MESSAGE_MIB * 2 ** 20 ? "too-large" : decodeRouterEvents(data);
    if (typeof events === "string") {
      this.#total.drop(events);
      return;
    }
    for (const event of events) {
      const workers = this.#byId.get(event.workerId) ?? [];
      const worker = workers.find(({ source }) => (source.endpoint.rank ?? event.rank) === event.rank);
      if (worker) {
        deliver(worker, event);
      } else {
        this.#unknownWorkerId = event.workerId;
        this.#total.drop("unknown-publisher");
      }
    }
  }
}

/** Core NATS has no replay. Older workers give one id to all the events of a batch. */
function deliver({ source, latest }: Worker, { workerId, rank, id, publisher, event }: RouterEvent): void {
  const last = latest.get(rank);
  latest.set(rank, { id, publisher });
  source.workerId = workerId;
  if (last && (id < last.id || publisher !== last.publisher)) source.mark("cleared", rank);
  const expected = last && id >= last.id && publisher === last.publisher ? last.id + 1 : 1;
  if (!last && id <= expected) source.mark("started", rank);
  if (last && id > expected) source.mark("gap", rank, id - expected);
  source.take([event], rank);
}

function errorOf(address: string, cause: unknown): EventsError {
  const said = cause ? messageOf(cause) : "it hung up";
  return /authoriz|authentic|permission/i.test(said)
    ? {
        reason: "unauthorized",
        message: `NATS at ${address} refused the picker (${said}); check the credentials in natsURL, and that they may subscribe`,
      }
    : {
        reason: "unreachable",
        message: `cannot reach NATS at ${address} (${said}); check natsURL, and any NetworkPolicy on the way`,
      };
}

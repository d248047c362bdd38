import { createServer, type Server, type Socket, SocketAddress } from "node:net";
import type { EndpointEvents, EventCounts, EventTransport } from "../endpoint-events.ts";
import { DEFAULT_EVENT_PORTS, type EventsError, REPLAY_OFFSETS } from "../events.ts";
import { BatchDecoder } from "./batch.ts";
import { runZmtpSession } from "./link.ts";
import { batchOf } from "./replay.ts";
import { type Ports, Subscription, subscribeFrame } from "./subscription.ts";

export interface ZmqSettings {
  transport: "zmq";
  /** Rank 0's event ports, tried in turn. */
  ports?: readonly number[];
  /** Rank 0's replay port. Defaults to the dialed port plus 1, and then plus 100. */
  replayPort?: number;
  /** Only topics that start with this are sent. */
  topic?: string;
  /** Defaults to true. */
  dial?: boolean;
  /** Also accept publishers that dial the picker. */
  listen?: { host?: string; port: number };
}

const MAX_UNKNOWN_PEERS = 256;
const UNKNOWN_PEER_MS = 600_000;
const MAX_CONNECTIONS_PER_POD = 64;

/** One subscription for each rank of each endpoint. */
export class ZmqTransport implements EventTransport {
  trouble: EventsError | undefined;
  readonly #settings: ZmqSettings;
  readonly #total: EventCounts;
  readonly #subscriptions = new Map<EndpointEvents, Map<number, Subscription>>();
  #pods = new Map<string, EndpointEvents[]>();
  readonly #server: Server | undefined;
  /** Publishers that dialed in, with their addresses. */
  readonly #inbound = new Map<Socket, string>();
  /** Inbound connections from outside the pool, with their arrival times. An engine dials before it is Ready. */
  readonly #unknownPeers = new Map<Socket, number>();

  constructor(settings: ZmqSettings, total: EventCounts) {
    this.#settings = settings;
    this.#total = total;
    if (!settings.listen) return;
    this.#server = createServer({ pauseOnConnect: true }, (socket) => this.#accept(socket))
      .on("error", ({ message }) => {
        this.trouble = {
          reason: "cannot-listen",
          message: `${message}; choose another port for cache events`,
        };
      })
      .listen(settings.listen)
      .unref();
  }

  follow(sources: readonly EndpointEvents[]): void {
    const wanted = new Set(sources);
    for (const [source, ranks] of this.#subscriptions) {
      if (wanted.has(source)) continue;
      for (const subscription of ranks.values()) subscription.close();
      this.#subscriptions.delete(source);
    }
    this.#pods = Map.groupBy(sources, ({ endpoint }) => canonical(endpoint.ip));
    for (const siblings of this.#pods.values()) {
      siblings.sort((a, b) => portOf(a) - portOf(b));
      for (const source of siblings) this.#followRanks(source, ranksOf(source, siblings));
    }
    for (const [socket, since] of this.#unknownPeers) {
      if (this.#pods.has(this.#inbound.get(socket) ?? "")) this.#startSession(socket);
      else if (performance.now() - since > UNKNOWN_PEER_MS) this.#reject(socket);
    }
  }

  close(): void {
    this.#server?.close();
    for (const socket of this.#inbound.keys()) socket.destroy();
    this.#unknownPeers.clear();
    this.follow([]);
  }

  #followRanks(source: EndpointEvents, ranks: readonly number[]): void {
    for (const rank of ranks) this.#subscription(source, rank);
    // Rank 0 is assumed until metrics are read, but a pod may hold only the later ranks of a group.
    const subscriptions = this.#subscriptions.get(source);
    const assumed = subscriptions?.get(0);
    if (!assumed || assumed.isLive || ranks.includes(0)) return;
    assumed.close();
    subscriptions?.delete(0);
  }

  #subscription(source: EndpointEvents, rank: number): Subscription {
    const ranks = this.#subscriptions.getOrInsertComputed(source, () => new Map());
    return ranks.getOrInsertComputed(rank, () => {
      const { dial = true, topic = "" } = this.#settings;
      const subscription = new Subscription(source, rank);
      if (dial) void subscription.dial(this.#candidates(source, rank), topic);
      return subscription;
    });
  }

  #candidates({ endpoint }: EndpointEvents, rank: number): Ports[] {
    const { ports = DEFAULT_EVENT_PORTS, replayPort } = this.#settings;
    const own = endpoint.eventsPort;
    const { nextPort, clearOfRanks } = REPLAY_OFFSETS;
    // Among several ranks, the port after the last one's may be the first one's replay socket.
    const offsets = (endpoint.load?.ranks?.length ?? 1) > 1 ? [clearOfRanks] : [nextPort, clearOfRanks];
    const isPort = (port: number): boolean => port <= 65535;
    return (own ? [own] : ports)
      .map((base) => {
        const replay = replayPort && !own ? [replayPort] : offsets.map((offset) => base + offset);
        return { events: base + rank, replay: replay.map((port) => port + rank).filter(isPort) };
      })
      .filter(({ events }) => isPort(events));
  }

  #accept(socket: Socket): void {
    const ip = canonical(socket.remoteAddress ?? "0.0.0.0");
    const crowded =
      [...this.#inbound.values()].filter((other) => other === ip).length >= MAX_CONNECTIONS_PER_POD;
    this.#inbound.set(socket, ip);
    socket.unref().on("error", () => socket.destroy());
    socket.on("close", () => {
      this.#inbound.delete(socket);
      this.#unknownPeers.delete(socket);
    });
    if (crowded) this.#reject(socket);
    else if (this.#pods.has(ip)) this.#startSession(socket);
    else if (this.#unknownPeers.set(socket, performance.now()).size > MAX_UNKNOWN_PEERS) {
      this.#reject(this.#unknownPeers.keys().next().value as Socket);
    }
  }

  #reject(socket: Socket): void {
    this.#total.drop("unknown-publisher");
    this.#unknownPeers.delete(socket);
    socket.destroy();
  }

  /** The connection says which pod is calling. Its first batch says which of the pod's ranks. */
  #startSession(socket: Socket): void {
    const { topic = "", replayPort } = this.#settings;
    const ip = this.#inbound.get(socket) ?? "";
    this.#unknownPeers.delete(socket);
    let subscription: Subscription | undefined;
    void runZmtpSession(socket, "SUB", {
      ready: (send) => send([subscribeFrame(topic)]),
      message: (frames) => {
        if (!subscription) {
          const caller = identify(frames, this.#pods.get(ip) ?? []);
          if (!caller) return this.#total.drop("unknown-publisher");
          subscription = this.#subscription(caller.source, caller.rank);
          subscription.attach(socket, replayPort ? [replayPort + caller.rank] : []);
        }
        subscription.receive(frames);
      },
    }).then((cause) => subscription?.detach(socket, cause));
  }
}

/** One spelling for each address. A dual-stack listener sees an IPv4 peer as ::ffff:a.b.c.d. */
function canonical(ip: string): string {
  return ip.includes(":")
    ? (SocketAddress.parse(`[${ip}]`)?.address ?? ip).replace(/^::ffff:(?=.*\.)/, "")
    : ip;
}

function portOf({ endpoint }: EndpointEvents): number {
  return Number(endpoint.address.split(":").at(-1));
}

/** A pod's ranks publish on consecutive ports, whether they serve on one port or on one each. */
function ranksOf(source: EndpointEvents, siblings: readonly EndpointEvents[]): readonly number[] {
  const { rank, load, eventsPort } = source.endpoint;
  if (eventsPort) return (load?.ranks?.length ?? 0) > 1 ? (load?.ranks as number[]) : [0];
  if (rank !== undefined) return [rank];
  return siblings.length > 1 ? [siblings.indexOf(source)] : (load?.ranks ?? [0]);
}

function identify(
  frames: readonly Buffer[],
  siblings: readonly EndpointEvents[],
): { source: EndpointEvents; rank: number } | undefined {
  const payload = batchOf(frames)?.payload;
  const rank = (payload && new BatchDecoder().decode(payload).rank) ?? 0;
  // llm-d's topics have the serving port in them: kv@IP:PORT@MODEL.
  const port = Number(/^kv@[^@]+:(\d+)@/.exec(frames[0]?.toString("latin1", 0, 256) ?? "")?.[1]);
  const source =
    siblings.length === 1
      ? siblings[0]
      : (siblings.find((sibling) => portOf(sibling) === port) ??
        siblings.find((sibling) => ranksOf(sibling, siblings).includes(rank)));
  return source && { source, rank: siblings.length === 1 ? rank : (ranksOf(source, siblings)[0] ?? 0) };
}

import pLimit from "p-limit";
import type { Logger } from "../../../core/log.ts";
import type { EndpointSpec } from "../../pool/endpoint.ts";
import type { ErrorInfo } from "../../report/report.ts";
import { identify, type SelfDescription } from "./identify.ts";

/** How often a server is asked, by its last answer. Each refused key is a line in its log. */
const PERIOD_MS = { down: 1000, listed: 10_000, unlisted: 60_000 };
const CONCURRENCY = 64;

export interface DiscoveredServer {
  spec: EndpointSpec;
  /** What it last said. A server that goes down keeps it, and the router ejects the server. */
  identity?: SelfDescription;
  /** Why its latest answer was no full one. */
  trouble?: ErrorInfo;
}

interface Followed extends DiscoveredServer {
  askedAt: number;
  asking?: Promise<void>;
}

/** Keeps what each server says of itself current. */
export class Discovery {
  readonly #apiKey: string | undefined;
  readonly #logger: Logger;
  readonly #onChange: () => void;
  readonly #limit = pLimit(CONCURRENCY);
  readonly #timer = setInterval(() => this.#askDue(periodOf), PERIOD_MS.down).unref();
  #servers = new Map<string, Followed>();

  constructor(apiKey: string | undefined, logger: Logger, onChange: () => void) {
    this.#apiKey = apiKey;
    this.#logger = logger;
    this.#onChange = onChange;
  }

  get servers(): DiscoveredServer[] {
    return [...this.#servers.values()];
  }

  setEndpoints(specs: readonly EndpointSpec[]): void {
    const entries = specs.map((spec): [string, Followed] => {
      const key = JSON.stringify({ ...spec, labels: undefined });
      return [key, Object.assign(this.#servers.get(key) ?? { askedAt: Number.NEGATIVE_INFINITY }, { spec })];
    });
    this.#servers = new Map(entries);
    this.#onChange();
    void this.#askDue(periodOf);
  }

  /** Asks every server now, but none more than once a second. */
  refresh(): Promise<unknown> {
    return this.#askDue((server) => (server.identity?.unlisted ? PERIOD_MS.unlisted : PERIOD_MS.down));
  }

  close(): void {
    clearInterval(this.#timer);
    this.#servers = new Map();
  }

  #askDue(period: (server: DiscoveredServer) => number): Promise<unknown> {
    const now = performance.now();
    const asks = this.#servers.values().map((server) => {
      if (!server.asking && now - server.askedAt >= period(server)) {
        server.askedAt = now;
        server.asking = this.#limit(() => this.#ask(server));
      }
      return server.asking;
    });
    return Promise.all(asks);
  }

  async #ask(server: Followed): Promise<void> {
    const answer = await identify(server.spec, this.#apiKey);
    const { identity: before, spec } = server;
    const isUp = "models" in answer;
    const trouble = isUp ? answer.unlisted : answer;
    if (trouble && trouble.reason !== server.trouble?.reason) {
      const fields = { endpoint: spec.name ?? spec.address, reason: trouble.reason, error: trouble.message };
      this.#logger.warn(fields, "cannot read which models an endpoint serves");
    }
    server.asking = undefined;
    server.trouble = trouble;
    if (!isUp) return;
    // One slow metrics page must not make another engine of it.
    const {
      engine = before?.engine,
      blockSize = before?.blockSize,
      hasMetrics = before?.hasMetrics,
    } = answer;
    server.identity = { ...answer, engine, blockSize, hasMetrics };
    if (summaryOf(server.identity) !== summaryOf(before)) this.#onChange();
  }
}

function periodOf({ identity, trouble }: DiscoveredServer): number {
  if (!identity || trouble?.reason === "unreachable") return PERIOD_MS.down;
  return identity.unlisted ? PERIOD_MS.unlisted : PERIOD_MS.listed;
}

/** Leaves out what engines make anew for each list, such as `created`. */
function summaryOf(identity: SelfDescription | undefined): string {
  return JSON.stringify({ ...identity, models: identity?.models.map(({ id, parent }) => [id, parent]) });
}

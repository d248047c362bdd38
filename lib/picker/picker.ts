import { ENGINE_NAMES, type EngineName } from "../api/choices.ts";
import { generatePoolConfig } from "../config/generate.ts";
import { loadRouting } from "../config/load.ts";
import type { PoolConfig } from "../config/pool-config.ts";
import { Invalid } from "../failure.ts";
import { type Logger, SILENT } from "../log.ts";
import { type Decision, schedule } from "../scheduler/schedule.ts";
import { formatProblem, suggest } from "../schema/problem.ts";
import { splitAddress } from "./address.ts";
import { type EndpointSpec, type TrackedEndpoint, track } from "./endpoint.ts";
import { PickerMetrics } from "./metrics.ts";
import { readPrompt } from "./prompt.ts";
import { fetchMetrics, type ReadMetrics, Scraper } from "./scraper.ts";

export interface PickerOptions {
  endpoints?: readonly (string | EndpointSpec)[];
  /** Defaults to `vllm`. */
  engine?: EngineName;
  /** The content of a pool.yaml. Defaults to the one generated for an F5EPP. */
  config?: PoolConfig;
  /** How often each endpoint is scraped. Defaults to 50. */
  refreshMs?: number;
  /** Replaces the HTTP request for each endpoint's metrics. */
  readMetrics?: ReadMetrics;
  /** The `name` label of the pool's metrics. */
  poolName?: string;
  logger?: Logger;
}

export interface PickRequest {
  /** The HTTP request's body. Without one, the pick is by load alone. */
  body?: string | Uint8Array;
  /** With lower-case names. */
  headers?: Readonly<Record<string, string | undefined>>;
  /** If given, only endpoints with one of these IP addresses are considered. A port is ignored. */
  subset?: readonly string[];
}

export interface Picked {
  ok: true;
  /** Where to send the request: `IP:PORT`. */
  address: string;
  decision: Decision;
  /** Call when the response ends or fails. Until then the request counts as in flight. */
  done(): void;
}

export interface Refused {
  ok: false;
  /** The HTTP status to answer with. */
  status: number;
  code: string;
  message: string;
}

export interface Picker {
  pick(request: PickRequest): Promise<Picked | Refused>;
  /** Replaces the pool. Endpoints that stay keep what is known about them. */
  setEndpoints(endpoints: readonly (string | EndpointSpec)[]): void;
  /** Scrapes every endpoint now, and waits for the answers. */
  refresh(): Promise<void>;
  /** The picker's own metrics, as a Prometheus text page. */
  metrics(): Promise<string>;
  /** Stops scraping. */
  close(): void;
}

/** A picker that listens on no socket: hand it a request, and it names the endpoint. */
export function createPicker(options: PickerOptions = {}): Picker {
  const {
    engine = "vllm",
    refreshMs = 50,
    readMetrics = fetchMetrics,
    poolName = "",
    logger = SILENT,
  } = options;
  if (!ENGINE_NAMES.includes(engine)) throw new Invalid(`unknown engine; ${suggest(engine, ENGINE_NAMES)}`);
  if (!(refreshMs >= 1)) throw new Invalid("refreshMs must be at least 1");
  const routing = loadRouting(options.config ?? generatePoolConfig(refreshMs), { engine });
  if (!routing.ok) throw new Invalid(routing.problems.map(formatProblem).join("\n"));
  const { profile, extractor } = routing.value;

  let endpoints = track(options.endpoints ?? [], []);
  const metrics = new PickerMetrics(poolName, () => endpoints);
  const scraper = new Scraper({
    intervalMs: refreshMs,
    extractor,
    readMetrics,
    logger,
    endpoints: () => endpoints,
    onFailure: (reason) => metrics.scrapeFailed(reason),
  });
  void scraper.refresh();

  function refuse(model: string, status: number, code: string, message: string): Refused {
    metrics.refused(model, code);
    return { ok: false, status, code, message };
  }

  return {
    async pick({ body, headers = {}, subset }) {
      const at = performance.now();
      const prompt = readPrompt(body, headers);
      if ("malformed" in prompt) return refuse("", 400, "BadRequest", prompt.malformed);

      const { model, cacheSalt, parts } = prompt;
      const candidates = subset ? within(subset, endpoints) : endpoints;
      const scheduled = schedule(profile, { at, model, cacheSalt, prompt: parts }, candidates);
      if (!scheduled) {
        const cause =
          endpoints.length === 0 ? "the pool has no ready endpoint" : "no ready endpoint is eligible";
        return refuse(model, 503, "ServiceUnavailable", cause);
      }

      const { winner, decision } = scheduled;
      winner.picks++;
      winner.inFlight++;
      const recordEnd = metrics.picked(model, decision, at);
      logger.debug({ requestId: headers["x-request-id"], endpoint: winner.name, decision }, "picked");
      let ended = false;
      const done = (): void => {
        if (ended) return;
        ended = true;
        winner.inFlight--;
        recordEnd();
      };
      return { ok: true, address: winner.address, decision, done };
    },
    setEndpoints(specs) {
      const known = new Set(endpoints);
      endpoints = track(specs, endpoints);
      for (const endpoint of endpoints) if (!known.has(endpoint)) void scraper.scrape(endpoint);
    },
    refresh: () => scraper.refresh(),
    metrics: () => metrics.text(),
    close: () => scraper.stop(),
  };
}

function within(subset: readonly string[], endpoints: readonly TrackedEndpoint[]): TrackedEndpoint[] {
  const ips = new Set(subset.map((address) => splitAddress(address)?.ip ?? address));
  return endpoints.filter(({ ip }) => ips.has(ip));
}

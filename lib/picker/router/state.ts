import { VERSION } from "../../core/version.ts";
import type { RoutingConfig } from "../config/load.ts";
import { roleOf } from "../engines/roles.ts";
import { EXHAUSTED } from "../pick.ts";
import { inService, type TrackedEndpoint } from "../pool/endpoint.ts";
import type { EndpointPool } from "../pool/endpoint-pool.ts";
import { describeEjection } from "../pool/health/endpoint-health.ts";
import { slownesses } from "../pool/health/slowness.ts";
import type { EndpointReport, EventsHealth, PickerReport, TokenizerHealth } from "../report/report.ts";
import type { TokenizerService } from "../tokenizer/service.ts";
import type { Totals } from "./metrics/requests.ts";
import type { Router } from "./router.ts";

const NO_TOKENIZER: TokenizerHealth = { state: "off", pinned: false, skipped: {} };
const NO_EVENTS: EventsHealth = { state: "off", received: 0, dropped: {} };

interface ReportSources extends Pick<PickerReport, "engine" | "mode" | "blockSize"> {
  poolName: string;
  startedAt: number;
  routing: RoutingConfig;
  pool: EndpointPool;
  router: Router;
  tokenizer: TokenizerService | undefined;
  totals: Totals;
}

/** A copy of the picker's state at this moment. */
export function reportOn(parts: ReportSources): PickerReport {
  const { poolName, engine, mode, blockSize, routing, pool, router, totals } = parts;
  const { routed, inFlight, refused, level, promptTokens, cachedTokens, requestsByLevel } = totals;
  const { main, stages } = routing.profiles;
  const now = performance.now();
  const shares = router.log.shares();
  const missingModels = pool.dispatcher.models.missing(now);
  const slowness = slownesses(pool.endpoints);
  return {
    version: VERSION,
    uptimeMs: now - parts.startedAt,
    role: "active",
    pool: poolName,
    engine,
    mode,
    blockSize,
    requests: {
      routed,
      inFlight,
      queued: router.queue?.size ?? 0,
      shed: refused[EXHAUSTED] ?? 0,
      refused: { ...refused },
    },
    saturation: routing.saturation(now, inService(pool.endpoints)),
    prefix: { level, promptTokens, cachedTokens, requestsByLevel: { ...requestsByLevel } },
    tokenizer: parts.tokenizer?.health() ?? NO_TOKENIZER,
    events: pool.events?.health() ?? NO_EVENTS,
    scorers: [main, ...stages.map(({ profile }) => profile)].flatMap(({ name: profile, scorers }) =>
      scorers.map(({ name, weight }) => ({
        profile,
        name,
        weight,
        abstained: { ...totals.abstentions.get(profile)?.get(name) },
      })),
    ),
    endpoints: pool.endpoints.map((endpoint) => ({
      ...describe(endpoint, slowness.get(endpoint), now),
      share: shares.get(endpoint) ?? 0,
      events: pool.events?.health(endpoint) ?? NO_EVENTS,
      indexedBlocks: pool.index.blocksAt(endpoint),
      missingModels: missingModels(endpoint),
    })),
  };
}

function describe(
  endpoint: TrackedEndpoint,
  slowness: number | undefined,
  now: number,
): Omit<EndpointReport, "share" | "events" | "indexedBlocks"> {
  const { name, address, labels, picks, inFlight, hits, speed, load, loadAt, scrapeError } = endpoint;
  const { waiting, running, kvUsage, model, blockSize, lora } = load ?? {};
  const { probation, ejections } = endpoint.health;
  return {
    name,
    address,
    role: roleOf(labels).label,
    picks,
    inFlight,
    hits: { ...hits },
    waiting,
    running,
    kvUsage,
    model,
    blockSize,
    ranks: endpoint.ranks && [...endpoint.ranks],
    adapters: lora && [...lora.running, ...lora.waiting],
    speed:
      speed.samples > 0
        ? {
            measurements: speed.samples,
            prefillTokensPerSecond: 1000 / speed.prefillMs(1),
            stepMs: speed.stepMs(1, 0),
            slowness,
          }
        : undefined,
    scrape: { ageMs: Number.isFinite(loadAt) ? now - loadAt : undefined, trouble: scrapeError },
    responses: endpoint.responses.report(),
    audit: endpoint.audit.report(),
    ejections,
    ejection:
      probation?.ejectedAt === undefined
        ? undefined
        : {
            reason: probation.reason,
            message: describeEjection(probation.reason),
            ageMs: now - probation.ejectedAt,
          },
  };
}

import { Rewriter } from "../admission/rewrites.ts";
import { SILENT } from "../log.ts";
import type { PickerReport } from "../report/report.ts";
import { TokenizerService } from "../tokenizer/service.ts";
import type { Picker, PickerOptions } from "./contract.ts";
import { Fleet } from "./fleet.ts";
import { Series } from "./metrics/registry.ts";
import { requestMetrics } from "./metrics/requests.ts";
import { stateMetrics } from "./metrics/state.ts";
import { Router } from "./router.ts";
import { settle } from "./setup.ts";
import { reportOn } from "./state.ts";

export type { Picker };

/** A picker that listens on no socket: hand it a request, and it names the endpoint. */
export function createPicker(options: PickerOptions = {}): Picker {
  const { poolName: pool = "", env = process.env, logger = SILENT } = options;
  const setup = settle(options);
  const { engine, routing, refreshMs, events } = setup;

  const series = new Series();
  const metrics = requestMetrics(series, pool);
  const scrapeErrors = series.counter("epp_scrape_errors_total", "Failed reads of metrics.", ["reason"]);
  const tokenizer = setup.tokenizer && new TokenizerService(setup.tokenizer, { logger, env });
  const fleet = new Fleet({
    index: setup.index,
    events,
    intervalMs: refreshMs,
    source: routing.settings.scrape,
    seriesFor: routing.seriesFor,
    readMetrics: options.readMetrics,
    profiles: routing.profiles,
    requiresStages: engine === "sglang",
    logger,
    onModel: (model) => tokenizer?.discovered(model),
    onFailure: (reason) => scrapeErrors.inc({ reason }),
  });
  const router = new Router({
    engine,
    routing,
    fleet,
    tokenizer,
    metrics,
    logger,
  });

  const parts = { ...setup, pool, fleet, router, tokenizer, totals: metrics.totals };
  const startedAt = performance.now();
  const report = (): PickerReport => reportOn({ ...parts, startedAt });
  let scraped: PickerReport;
  stateMetrics(series, () => scraped);

  fleet.setEndpoints(options.endpoints ?? []);
  return {
    pick: (request) => router.pick(request),
    setEndpoints: (specs) => fleet.setEndpoints(specs),
    setPriorities(priorities) {
      router.priorities = new Map(Object.entries(priorities));
    },
    setRewrites(rewrites) {
      router.rewriter = new Rewriter(rewrites);
    },
    refresh: () => fleet.refresh(),
    metrics() {
      scraped = report();
      return series.text();
    },
    report,
    decisions: ({ limit } = {}) => router.log.latest(limit),
    decision: (id) => router.log.find(id),
    close() {
      router.queue?.close();
      fleet.close();
      tokenizer?.close();
    },
  };
}

import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import { VERSION } from "../../core/version.ts";
import { healthOf } from "./f5epp.ts";
import type { ObjectWriter } from "./task.ts";

const PREFIX = "epp_controller_";

export interface ControllerGauges {
  leading(): boolean;
  queueDepth(): number;
  staleCaches(): string[];
  f5epps(): StoredF5EPP[];
}

/** The controller's Prometheus series. No label names an object, so their number stays small. */
export class ControllerMetrics {
  readonly #registry = new Registry();
  readonly #passes = new Counter({
    name: `${PREFIX}reconciles_total`,
    help: "Passes over an object, by result: ok, waiting, failed, skipped, conflict or error.",
    labelNames: ["kind", "result"],
    registers: [this.#registry],
  });
  readonly #seconds = new Histogram({
    name: `${PREFIX}reconcile_duration_seconds`,
    help: "Time for one pass over an object.",
    labelNames: ["kind"],
    buckets: [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30],
    registers: [this.#registry],
  });
  readonly #writes = new Counter({
    name: `${PREFIX}writes_total`,
    help: "Objects written, by verb: created, configured, deleted or status.",
    labelNames: ["kind", "verb"],
    registers: [this.#registry],
  });

  constructor({ leading, queueDepth, staleCaches, f5epps }: ControllerGauges) {
    const single = (name: string, help: string, read: () => number): void =>
      this.#gauge(`${PREFIX}${name}`, help, [], (gauge) => gauge.set(read()));
    single("leader", "1 if this process is the one that writes.", () => Number(leading()));
    single("queue_depth", "Keys that wait for a worker.", queueDepth);
    single("stale_caches", "Kinds whose watch is broken.", () => staleCaches().length);
    this.#gauge(`${PREFIX}f5epps`, "F5EPPs by the reason in their status.", ["reason"], (gauge) => {
      for (const { status } of f5epps())
        gauge.inc({ reason: status?.conditions ? healthOf(status).reason : "NotReconciled" });
    });
    this.#gauge(`${PREFIX}info`, "The version that runs.", ["version"], (gauge) =>
      gauge.set({ version: VERSION }, 1),
    );
    this.#gauge("process_resident_memory_bytes", "Resident memory.", [], (gauge) =>
      gauge.set(process.memoryUsage.rss()),
    );
  }

  passed(kind: string, result: string, { changes, status }: ObjectWriter, ms: number): void {
    this.#passes.inc({ kind, result });
    this.#seconds.observe({ kind }, ms / 1000);
    for (const { verb, object } of changes) this.#writes.inc({ kind: object.kind, verb });
    if (status) this.#writes.inc({ kind, verb: "status" });
  }

  async page(): Promise<Response> {
    return new Response(await this.#registry.metrics(), {
      headers: { "content-type": this.#registry.contentType },
    });
  }

  #gauge(name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this.#registry],
      collect() {
        this.reset();
        fill(this);
      },
    });
  }
}

import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import { CannotRun } from "../../core/failure.ts";
import type { Diagnosis } from "../../diagnostics/doctor/finding.ts";
import type { RecentDecisions } from "../../diagnostics/explain/ask.ts";
import type { Explanation } from "../../diagnostics/explain/explanation.ts";
import { type Inventory, inventoryOf, objectOf } from "../../diagnostics/snapshot/inventory.ts";
import { ALL_KINDS } from "../../diagnostics/snapshot/kinds.ts";
import { noObservations, type Observations } from "../../diagnostics/snapshot/observations.ts";
import type { PickerSnapshot } from "../../diagnostics/snapshot/snapshot.ts";
import { diagnosePools } from "../../diagnostics/standalone/diagnose-pools.ts";
import { explainPool } from "../../diagnostics/standalone/explain-pool.ts";
import type { PickerApi } from "../../diagnostics/standalone/picker-api.ts";
import {
  POOLS_SCOPE,
  type PoolReport,
  snapshotOfPool,
  standInFor,
} from "../../diagnostics/standalone/pool-snapshot.ts";
import type { ProxyReport } from "../../picker/report/proxy-report.ts";
import type { DataSource, Examiner } from "./view-state.ts";

/** Half the time between a graph's samples, so that each sample is new. */
const READ_MS = 500;
const DECISIONS_SHOWN = 100;

/** A proxy, or `serve`'s metrics port. Each of its pools stands where an F5EPP would. */
export class UrlSource implements DataSource, Examiner {
  readonly context: string;
  readonly connection = [];
  readonly faults = [];
  readonly examiner = this;
  readonly #api: PickerApi;
  #report: ProxyReport = { pools: [], unidentified: [] };
  /** Includes pools that have gone, since the screen may still show one. */
  readonly #pools = new Map<string, PoolReport>();
  #read: { inventory: Inventory; at: number } | undefined;

  constructor(api: PickerApi) {
    this.#api = api;
    this.context = api.url;
  }

  async inventory(): Promise<Inventory> {
    if (this.#read && Date.now() - this.#read.at < READ_MS) return this.#read.inventory;
    this.#report = await this.#api.report();
    const { pools } = this.#report;
    for (const pool of pools) this.#pools.set(pool.pool, pool);
    this.#read = { inventory: inventoryOf("cluster", ALL_KINDS, pools.map(standInFor)), at: Date.now() };
    return this.#read.inventory;
  }

  gather({ metadata }: StoredF5EPP): PickerSnapshot {
    return snapshotOfPool(this.#pools.get(metadata.name) as PoolReport);
  }

  diagnose(snapshot: PickerSnapshot): Diagnosis {
    return diagnosePools(this.context, this.#report, [poolIn(snapshot)]);
  }

  explain(snapshot: PickerSnapshot, diagnosis: Diagnosis): Explanation {
    return explainPool(this.context, poolIn(snapshot), diagnosis);
  }

  /** The report that `inventory` reads is all there is. */
  async observe(): Promise<Observations> {
    return noObservations();
  }

  async pulse(): Promise<Partial<Observations>> {
    return {};
  }

  async decisions(snapshot: PickerSnapshot): Promise<RecentDecisions> {
    const requests = await this.#api.requests(DECISIONS_SHOWN);
    const isOnlyPool = this.#report.pools.length === 1;
    const { models } = poolIn(snapshot);
    return { requests: requests.filter(({ model }) => isOnlyPool || models.includes(model)), unanswered: [] };
  }

  async events(): Promise<never> {
    throw new CannotRun("they come from Kubernetes, which --url does not read");
  }

  async logs(): Promise<never> {
    throw new CannotRun("the proxy writes them to its stderr, and to its --log-file");
  }

  async namespaces(): Promise<string[]> {
    return [POOLS_SCOPE];
  }
}

function poolIn({ report }: PickerSnapshot): PoolReport {
  return objectOf(report) as PoolReport;
}

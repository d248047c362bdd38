import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import { keyOf } from "../../cluster/kube/objects.ts";
import { diagnose } from "../../diagnostics/doctor/diagnose.ts";
import type { Diagnosis } from "../../diagnostics/doctor/finding.ts";
import type { Assembler } from "../../diagnostics/snapshot/assemble.ts";
import { noObservations, type Observations } from "../../diagnostics/snapshot/observations.ts";
import type { PickerSnapshot } from "../../diagnostics/snapshot/snapshot.ts";
import { extend, sampleOf, type TrendSample } from "./trend.ts";
import type { DataSource, PickerRow } from "./view-state.ts";

/** Refresh intervals and samples kept, by a picker's visibility. Shorter is fresher, for more requests and CPU. */
export const PACE = {
  open: { readMs: 1000, observeMs: 5000, judgeMs: 2000, history: 240 },
  visible: { readMs: 2000, observeMs: 15_000, judgeMs: 4000, history: 60 },
  hidden: { readMs: 10_000, observeMs: Number.POSITIVE_INFINITY, judgeMs: 120_000, history: 0 },
};

export type Pace = (typeof PACE)[keyof typeof PACE];

/** One picker: what was last read of it, and what doctor made of that. */
export class PickerModel implements PickerRow {
  readonly key: string;
  epp: StoredF5EPP;
  diagnosis: Diagnosis | undefined;
  samples: readonly TrendSample[] = [];
  /** By `Date.now()`. A time of 0 makes it due. */
  judgedAt = 0;
  /** Infinity while a read is under way. */
  readAt = 0;
  #observedAt = 0;
  #observations: Observations = noObservations();

  constructor(epp: StoredF5EPP) {
    this.key = keyOf(epp.metadata);
    this.epp = epp;
  }

  gather(assembler: Assembler, { examiner }: DataSource): PickerSnapshot {
    return examiner?.gather(this.epp) ?? assembler.gather(this.epp, this.#observations);
  }

  judge(assembler: Assembler, source: DataSource): { snapshot: PickerSnapshot; diagnosis: Diagnosis } {
    const snapshot = this.gather(assembler, source);
    this.diagnosis = source.examiner?.diagnose(snapshot) ?? diagnose(snapshot, source.connection);
    this.judgedAt = Date.now();
    return { snapshot, diagnosis: this.diagnosis };
  }

  /** Takes in a newer copy of the F5EPP. */
  update(epp: StoredF5EPP): void {
    if (epp.metadata.resourceVersion !== this.epp.metadata.resourceVersion)
      this.judgedAt = this.#observedAt = 0;
    this.epp = epp;
  }

  /** Reads the counters and, when that is due, all else that doctor would. */
  async read(assembler: Assembler, source: DataSource, pace: Pace): Promise<void> {
    const observing = Date.now() - this.#observedAt >= pace.observeMs;
    const isOpen = pace === PACE.open;
    this.readAt = Number.POSITIVE_INFINITY;
    try {
      const observed = observing ? await source.observe(this.gather(assembler, source)) : this.#observations;
      const { reports = observed.reports, pages } = await source.pulse(
        this.gather(assembler, source),
        isOpen,
      );
      this.#observations = { ...observed, reports, pages: { ...observed.pages, ...pages } };
    } finally {
      this.readAt = Date.now();
    }
    this.samples = extend(this.samples, sampleOf(this.gather(assembler, source), this.readAt), pace.history);
    if (observing) this.#observedAt = this.readAt;
    if (observing || isOpen) this.judgedAt = 0;
  }
}

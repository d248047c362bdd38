import type { KubeEvent } from "../../cluster/kube/objects.ts";
import type { RecentDecisions } from "../../diagnostics/explain/ask.ts";
import { explainPicker } from "../../diagnostics/explain/explanation.ts";
import type { Assembler } from "../../diagnostics/snapshot/assemble.ts";
import type { PickerModel } from "./picker-model.ts";
import { Poll } from "./poll.ts";
import type { ContainerLog, DataSource, OpenPicker, Tab } from "./view-state.ts";

/** The picker that the user has opened, with what only its tabs show. */
export class OpenPickerModel {
  readonly picker: PickerModel;
  readonly #source: DataSource;
  readonly #decisions = new Poll<RecentDecisions>();
  readonly #events = new Poll<readonly KubeEvent[]>();
  readonly #logs = new Poll<readonly ContainerLog[]>();
  #judged: Pick<OpenPicker, "snapshot" | "explanation">;

  constructor(picker: PickerModel, assembler: Assembler, source: DataSource) {
    this.picker = picker;
    this.#source = source;
    this.#judged = this.#judge(assembler);
  }

  get view(): OpenPicker {
    const { key, epp, diagnosis, samples } = this.picker;
    const [decisions, events, logs] = [this.#decisions.loaded, this.#events.loaded, this.#logs.loaded];
    return { key, epp, diagnosis, samples, ...this.#judged, decisions, events, logs };
  }

  judge(assembler: Assembler): void {
    this.#judged = this.#judge(assembler);
  }

  /** Reads what the tab needs, if that is due. Resolves to whether it did. */
  async load(tab: Tab): Promise<boolean> {
    const { snapshot } = this.#judged;
    if (tab === "decisions") return this.#decisions.refresh(1000, () => this.#source.decisions(snapshot));
    if (tab === "events") return this.#events.refresh(1000, () => this.#source.events(snapshot.namespace));
    return tab === "logs" && this.#logs.refresh(2000, () => this.#source.logs(snapshot));
  }

  #judge(assembler: Assembler): Pick<OpenPicker, "snapshot" | "explanation"> {
    const { snapshot, diagnosis } = this.picker.judge(assembler, this.#source);
    const explanation =
      this.#source.examiner?.explain(snapshot, diagnosis) ?? explainPicker(snapshot, diagnosis);
    return { snapshot, explanation };
  }
}

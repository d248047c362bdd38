import type { Recalled } from "../explain/ask.ts";
import { explainPicker } from "../explain/explanation.ts";
import type { KubeEvent } from "../kube/objects.ts";
import type { Assembler } from "../snapshot/assemble.ts";
import type { Followed } from "./followed.ts";
import { Poll } from "./poll.ts";
import type { ContainerLog, OpenPicker, Source, Tab } from "./world.ts";

/** The picker that the user has opened, with what only its tabs show. */
export class Opened {
  readonly picker: Followed;
  readonly #source: Source;
  readonly #decisions = new Poll<Recalled>();
  readonly #events = new Poll<readonly KubeEvent[]>();
  readonly #logs = new Poll<readonly ContainerLog[]>();
  #judged: Pick<OpenPicker, "gathered" | "explanation">;

  constructor(picker: Followed, assembler: Assembler, source: Source) {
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
    const { gathered } = this.#judged;
    if (tab === "decisions") return this.#decisions.refresh(1000, () => this.#source.decisions(gathered));
    if (tab === "events") return this.#events.refresh(1000, () => this.#source.events(gathered.namespace));
    return tab === "logs" && this.#logs.refresh(2000, () => this.#source.logs(gathered));
  }

  #judge(assembler: Assembler): Pick<OpenPicker, "gathered" | "explanation"> {
    const { gathered, diagnosis } = this.picker.judge(assembler, this.#source);
    return { gathered, explanation: explainPicker(gathered, diagnosis) };
  }
}

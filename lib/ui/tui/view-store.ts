import { setTimeout as sleep } from "node:timers/promises";
import { F5EPP_KIND, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import { keyOf } from "../../cluster/kube/objects.ts";
import { Failure } from "../../core/failure.ts";
import { Assembler } from "../../diagnostics/snapshot/assemble.ts";
import type { Inventory } from "../../diagnostics/snapshot/inventory.ts";
import { OpenPickerModel } from "./open-picker-model.ts";
import { PACE, type Pace, PickerModel } from "./picker-model.ts";
import { Poll } from "./poll.ts";
import type { DataSource, ViewState, VisibleItems } from "./view-state.ts";

/** Shorter intervals show a change sooner, and use more CPU while nothing changes. */
const TICK_MS = 250;
const STEP_MS = 100;
const RETRY_MS = 2000;
/** Checks yield after this long. Longer diagnoses many pickers sooner, but makes key presses lag. */
const SLICE_MS = 15;
const MAX_CONCURRENT_READS = 32;

/** Keeps the ViewState current. What it reads grows with the screen, not with the number of pickers. */
export class ViewStore {
  readonly #source: DataSource;
  readonly #stopped = new AbortController();
  readonly #listeners = new Set<() => void>();
  readonly #namespaces = new Poll<readonly string[]>();
  readonly #visited = new Set<string>();
  #namespace: string | undefined;
  #interest: VisibleItems = { visible: [] };
  #known: { inventory: Inventory; assembler: Assembler; pickers: Map<string, PickerModel> } | undefined;
  #opened: OpenPickerModel | undefined;
  #outage: ViewState["outage"];
  #currentAt = Date.now();
  #reads = 0;
  #viewState: ViewState | undefined;

  constructor(source: DataSource, namespace: string | undefined) {
    this.#source = source;
    this.#namespace = namespace;
  }

  viewState(): ViewState {
    this.#viewState ??= {
      context: this.#source.context,
      isStandalone: this.#source.examiner !== undefined,
      namespace: this.#namespace,
      visited: [...this.#visited],
      pickers: this.#known && [...this.#known.pickers.values()],
      open: this.#opened?.view,
      namespaces: this.#namespaces.loaded,
      outage: this.#outage,
      faults: this.#source.faults,
      now: new Date(),
    };
    return this.#viewState;
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  want(interest: VisibleItems): void {
    this.#interest = interest;
  }

  switchNamespace(namespace: string | undefined): void {
    if (namespace === this.#namespace) return;
    if (this.#namespace) this.#visited.add(this.#namespace);
    this.#namespace = namespace;
    this.#known = this.#opened = undefined;
    this.#viewState = undefined;
  }

  /** Until `stop`. It rejects only for a bug. */
  async run(): Promise<void> {
    await Promise.race([
      this.#every(TICK_MS, () => this.#refresh()),
      this.#every(STEP_MS, () => this.#startReads()),
      this.#judgeAll(),
      this.#every(1000, () => this.#publish()),
    ]);
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #every(ms: number, step: () => unknown): Promise<void> {
    const { signal } = this.#stopped;
    while (!signal.aborted) {
      await step();
      await sleep(ms, undefined, { signal }).catch(() => {});
    }
  }

  #publish(): void {
    this.#viewState = undefined;
    for (const listener of this.#listeners) listener();
  }

  async #refresh(): Promise<void> {
    const namespace = this.#namespace;
    try {
      const inventory = await this.#source.inventory(namespace);
      this.#outage = undefined;
      this.#currentAt = Date.now();
      if (namespace === this.#namespace && inventory !== this.#known?.inventory) this.#adopt(inventory);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#outage = { since: this.#currentAt, reason: error.message };
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  #adopt(inventory: Inventory): void {
    const epps = (inventory.listings[F5EPP_KIND.kind]?.items ?? []) as StoredF5EPP[];
    const pickers = epps.map((epp) => {
      const known = this.#known?.pickers.get(keyOf(epp.metadata));
      const picker = known && known.epp.metadata.uid === epp.metadata.uid ? known : new PickerModel(epp);
      picker.update(epp);
      return picker;
    });
    pickers.sort((a, b) => (a.key < b.key ? -1 : 1));
    const assembler = new Assembler(inventory, new Date());
    this.#known = { inventory, assembler, pickers: new Map(pickers.map((picker) => [picker.key, picker])) };
    this.#publish();
  }

  #startReads(): void {
    const { open, namespaces } = this.#interest;
    if (namespaces) this.#background(this.#namespaces.refresh(10_000, () => this.#source.namespaces()));
    if (!this.#known) return;
    const { assembler, pickers } = this.#known;
    this.#open(open && pickers.get(open.key), assembler);
    if (this.#outage) return;
    if (open && this.#opened) this.#background(this.#opened.load(open.tab));

    const { near, far, pace } = this.#byVisibility();
    for (const picker of near) this.#read(picker, pace, assembler);
    // Only one hidden picker is read at a step, however many there are.
    const [stalest] = far.sort((a, b) => a.readAt - b.readAt);
    if (stalest) this.#read(stalest, PACE.hidden, assembler);
  }

  #byVisibility(): { near: PickerModel[]; far: PickerModel[]; pace: Pace } {
    const { open, visible } = this.#interest;
    const shown = new Set(open ? [open.key] : visible);
    const pickers = this.#known?.pickers.values() ?? [];
    const { near = [], far = [] } = Object.groupBy(pickers, ({ key }) => (shown.has(key) ? "near" : "far"));
    return { near, far, pace: open ? PACE.open : PACE.visible };
  }

  async #judgeAll(): Promise<void> {
    while (!this.#stopped.signal.aborted)
      await sleep(this.#judgeSome() ? SLICE_MS : STEP_MS, undefined, { ref: false });
  }

  /** What is in view comes first. Returns whether any that is due was left. */
  #judgeSome(): boolean {
    if (!this.#known || this.#outage) return false;
    const { assembler } = this.#known;
    const { near, far, pace } = this.#byVisibility();
    const now = Date.now();
    const dueInView = near.filter(({ judgedAt }) => now - judgedAt >= pace.judgeMs);
    const due = [...dueInView, ...far.filter(({ judgedAt }) => now - judgedAt >= PACE.hidden.judgeMs)];
    for (const picker of due) {
      if (Date.now() - now > SLICE_MS) break;
      if (picker === this.#opened?.picker) this.#opened.judge(assembler);
      else picker.judge(assembler, this.#source);
    }
    if (dueInView.length > 0) this.#publish();
    return due.some(({ judgedAt }) => judgedAt < now);
  }

  #open(picker: PickerModel | undefined, assembler: Assembler): void {
    if (picker === this.#opened?.picker) return;
    this.#opened = picker && new OpenPickerModel(picker, assembler, this.#source);
    this.#publish();
  }

  #read(picker: PickerModel, pace: Pace, assembler: Assembler): void {
    if (this.#reads >= MAX_CONCURRENT_READS || Date.now() - picker.readAt < pace.readMs) return;
    this.#reads++;
    this.#background(picker.read(assembler, this.#source, pace).finally(() => this.#reads--));
  }

  /** Redraws if the work resolves to true. A failed read is tried again when it is next due. */
  #background(work: Promise<unknown>): void {
    void work.then(
      (changed) => changed && this.#publish(),
      (error) => {
        if (!(error instanceof Failure)) throw error;
      },
    );
  }
}

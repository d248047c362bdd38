// All that the screens show, and where it comes from.
import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import type { KubeEvent } from "../../cluster/kube/objects.ts";
import type { Diagnosis } from "../../diagnostics/doctor/finding.ts";
import type { RecentDecisions } from "../../diagnostics/explain/ask.ts";
import type { Explanation } from "../../diagnostics/explain/explanation.ts";
import type { Inventory } from "../../diagnostics/snapshot/inventory.ts";
import type { Observations } from "../../diagnostics/snapshot/observations.ts";
import type { PickerSnapshot } from "../../diagnostics/snapshot/snapshot.ts";
import type { TrendSample } from "./trend.ts";

export const TABS = ["overview", "pods", "decisions", "doctor", "config", "events", "logs"] as const;

export type Tab = (typeof TABS)[number];

export interface PickerRow {
  /** `namespace/name`. */
  key: string;
  epp: StoredF5EPP;
  /** Undefined until it has been judged. */
  diagnosis?: Diagnosis;
  /** Oldest first. */
  samples: readonly TrendSample[];
}

export interface ContainerLog {
  pod: string;
  container: string;
  /** Each line starts with its time. */
  text: string;
}

/** Undefined while the first read is under way. */
export type Polled<T> = { value: T; failure?: undefined } | { value?: T; failure: string } | undefined;

export interface OpenPicker extends PickerRow {
  snapshot: PickerSnapshot;
  explanation: Explanation;
  decisions: Polled<RecentDecisions>;
  events: Polled<readonly KubeEvent[]>;
  logs: Polled<readonly ContainerLog[]>;
}

/** A fault that the demo can inject. */
export interface InjectableFault {
  key: string;
  name: string;
  active: boolean;
  toggle(): void;
}

export interface ViewState {
  /** The kubeconfig's context. */
  context: string;
  /** The pickers are a proxy's pools, and not F5EPPs. */
  isStandalone?: boolean;
  /** Undefined means all. */
  namespace?: string;
  /** Those that have been shown, which can be chosen again even where namespaces may not be listed. */
  visited: readonly string[];
  /** Undefined until the namespace has been listed. */
  pickers?: readonly PickerRow[];
  open?: OpenPicker;
  namespaces: Polled<readonly string[]>;
  /** Set while what is shown is not being kept current. */
  outage?: { since: number; reason: string };
  faults: readonly InjectableFault[];
  now: Date;
}

/** What is on the screen, which is what gets read. */
export interface VisibleItems {
  visible: readonly string[];
  open?: { key: string; tab: Tab };
  namespaces?: boolean;
}

/** Judges pickers that have no cluster around them. */
export interface Examiner {
  gather(epp: StoredF5EPP): PickerSnapshot;
  diagnose(snapshot: PickerSnapshot): Diagnosis;
  explain(snapshot: PickerSnapshot, diagnosis: Diagnosis): Explanation;
}

/** A cluster, the demo's simulation of one, or a picker's URL. */
export interface DataSource {
  readonly examiner?: Examiner;
  readonly context: string;
  readonly faults: readonly InjectableFault[];
  /** Flags that aim a fix's kubectl at the same cluster. */
  readonly connection: readonly string[];
  /** The same object for as long as nothing changes. It throws while it cannot be kept current. */
  inventory(namespace: string | undefined): Promise<Inventory>;
  /** All that doctor reads beyond objects. */
  observe(snapshot: PickerSnapshot): Promise<Observations>;
  /** The part of that which is cheap enough to read every second. */
  pulse(snapshot: PickerSnapshot, isOpen: boolean): Promise<Partial<Observations>>;
  decisions(snapshot: PickerSnapshot): Promise<RecentDecisions>;
  events(namespace: string): Promise<readonly KubeEvent[]>;
  logs(snapshot: PickerSnapshot): Promise<ContainerLog[]>;
  namespaces(): Promise<string[]>;
}

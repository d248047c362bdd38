// All that the screens show, and where it comes from.
import type { StoredF5EPP } from "../api/kinds.ts";
import type { Diagnosis } from "../doctor/finding.ts";
import type { Recalled } from "../explain/ask.ts";
import type { Explanation } from "../explain/explanation.ts";
import type { KubeEvent } from "../kube/objects.ts";
import type { Gathered } from "../snapshot/gathered.ts";
import type { Inventory } from "../snapshot/inventory.ts";
import type { Observations } from "../snapshot/observations.ts";
import type { Sample } from "./trend.ts";

export const TABS = ["overview", "pods", "decisions", "doctor", "config", "events", "logs"] as const;

export type Tab = (typeof TABS)[number];

export interface PickerRow {
  /** `namespace/name`. */
  key: string;
  epp: StoredF5EPP;
  /** Undefined until it has been judged. */
  diagnosis?: Diagnosis;
  /** Oldest first. */
  samples: readonly Sample[];
}

export interface ContainerLog {
  pod: string;
  container: string;
  /** Each line starts with its time. */
  text: string;
}

/** Undefined while the first read is under way. */
export type Loaded<T> = { value: T; failure?: undefined } | { value?: T; failure: string } | undefined;

export interface OpenPicker extends PickerRow {
  gathered: Gathered;
  explanation: Explanation;
  decisions: Loaded<Recalled>;
  events: Loaded<readonly KubeEvent[]>;
  logs: Loaded<readonly ContainerLog[]>;
}

/** A fault that the demo can inject. */
export interface Fault {
  key: string;
  name: string;
  active: boolean;
  toggle(): void;
}

export interface World {
  /** The kubeconfig's context. */
  context: string;
  /** Undefined means all. */
  namespace?: string;
  /** Those that have been shown, which can be chosen again even where namespaces may not be listed. */
  visited: readonly string[];
  /** Undefined until the namespace has been listed. */
  pickers?: readonly PickerRow[];
  open?: OpenPicker;
  namespaces: Loaded<readonly string[]>;
  /** Set while what is shown is not being kept current. */
  outage?: { since: number; reason: string };
  faults: readonly Fault[];
  now: Date;
}

/** What is on the screen, which is what gets read. */
export interface Interest {
  visible: readonly string[];
  open?: { key: string; tab: Tab };
  namespaces?: boolean;
}

/** A cluster, or the demo's simulation of one. */
export interface Source {
  readonly context: string;
  readonly faults: readonly Fault[];
  /** Flags that aim a fix's kubectl at the same cluster. */
  readonly connection: readonly string[];
  /** The same object for as long as nothing changes. It throws while it cannot be kept current. */
  inventory(namespace: string | undefined): Promise<Inventory>;
  /** All that doctor reads beyond objects. */
  observe(gathered: Gathered): Promise<Observations>;
  /** The part of that which is cheap enough to read every second. */
  pulse(gathered: Gathered, isOpen: boolean): Promise<Partial<Observations>>;
  decisions(gathered: Gathered): Promise<Recalled>;
  events(namespace: string): Promise<readonly KubeEvent[]>;
  logs(gathered: Gathered): Promise<ContainerLog[]>;
  namespaces(): Promise<string[]>;
}

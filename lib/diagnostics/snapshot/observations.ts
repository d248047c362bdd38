import { type KubeObject, keyOf } from "../../cluster/kube/objects.ts";
import type { Read } from "../../core/read.ts";
import type { PickerReport } from "../../picker/report/report.ts";
import type { Probes } from "./probe-results.ts";
import type { SecretFacts } from "./secret-facts.ts";
import type { PodRead } from "./snapshot.ts";

/** What no list of objects holds, as plain JSON. Whatever is left out was not read. */
export interface Observations {
  /** By `namespace/name`. */
  secrets: Record<string, Read<SecretFacts>>;
  /** By `logKey`. */
  logs: Record<string, Read<string>>;
  /** By `pageKey`. */
  pages: Record<string, PodRead<string>>;
  /** By the pod's `namespace/name`. */
  reports: Record<string, PodRead<PickerReport>>;
  /** By the F5EPP's `namespace/name`. Only with --probe. */
  probes?: Record<string, Probes>;
}

export function noObservations(): Observations {
  return { secrets: {}, logs: {}, pages: {}, reports: {} };
}

export function logKey(pod: KubeObject, container: string, previous = false): string {
  return `${keyOf(pod.metadata)}/${container}${previous ? "/previous" : ""}`;
}

export function pageKey(pod: KubeObject, port: number): string {
  return `${keyOf(pod.metadata)}:${port}`;
}

import type { StoredF5EPP } from "../api/kinds.ts";
import { isTrue } from "../kube/objects.ts";
import { firstUnmet } from "../reconcile/status.ts";
import { age } from "./text.ts";

export interface StatusView {
  allNamespaces: boolean;
  wide: boolean;
  now: Date;
}

/** One word for the state of a picker and, unless it is Available, why. */
export function summarize({ metadata, status }: StoredF5EPP): { word: string; why?: string } {
  if (metadata.deletionTimestamp) return { word: "Terminating" };
  if (!status?.conditions?.length)
    return { word: "NotReconciled", why: 'no controller has seen it; run "kubectl epp watch"' };
  if ((status.observedGeneration ?? Number.POSITIVE_INFINITY) < (metadata.generation ?? 0)) {
    return {
      word: "Stale",
      why: "the spec changed after this status was written; check that a controller is running",
    };
  }
  const unmet = firstUnmet(status);
  if (unmet) return { word: unmet.reason, why: unmet.message };
  return { word: isTrue(status.conditions, "Available") ? "Available" : "Unknown" };
}

function columns({
  allNamespaces,
  wide,
  now,
}: StatusView): Record<string, (epp: StoredF5EPP) => string | undefined> {
  return {
    ...(allNamespaces && { NAMESPACE: ({ metadata }) => metadata.namespace }),
    NAME: ({ metadata }) => metadata.name,
    POOL: ({ spec }) => spec?.poolRef?.name,
    ENGINE: ({ spec }) => spec?.engine,
    READY: ({ spec, status }) => `${status?.readyReplicas ?? 0}/${spec?.replicas ?? 1}`,
    STATUS: (epp) => summarize(epp).word,
    AGE: ({ metadata }) => age(metadata.creationTimestamp, now),
    ...(wide && {
      MODE: ({ spec }) => spec?.mode,
      CONFIG: ({ status }) => status?.resolved?.configSource,
      SERVICE: ({ status }) => status?.refs?.service,
      MESSAGE: (epp) => summarize(epp).why,
    }),
  };
}

export function statusHeader(view: StatusView): string[] {
  return Object.keys(columns(view));
}

export function statusRow(epp: StoredF5EPP, view: StatusView): string[] {
  return Object.values(columns(view)).map((read) => read(epp) ?? "-");
}

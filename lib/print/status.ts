import type { StoredF5EPP } from "../api/kinds.ts";
import { isTrue, type KubeObject } from "../kube/objects.ts";
import { activeOf, desiredOf, isReady, untilAvailable } from "../loom/replicas.ts";
import { type SetSnapshot, shortfallsOf } from "../loom/shortfall.ts";
import { firstUnmet } from "../reconcile/status.ts";
import type { PickerReport } from "../report/report.ts";
import { some } from "../words.ts";
import { endpointCells } from "./endpoints.ts";
import { age } from "./text.ts";

export interface StatusView {
  allNamespaces: boolean;
  wide: boolean;
}

export interface Row {
  /** By column heading. */
  cells: Record<string, string>;
  /** What the row has no room to say. */
  notes: string[];
  /** The rows of a second table, one for each of its endpoints. */
  endpoints?: Record<string, string>[];
}

/** What a running picker said of itself, or why it could not be asked. */
export type LiveReport = PickerReport | { unread: string };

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

export function pickerRow(epp: StoredF5EPP, live: LiveReport | undefined, view: StatusView, now: Date): Row {
  const { metadata, spec, status } = epp;
  const { word, why } = summarize(epp);
  const picker = live && healthOf(live);
  const cells = {
    ...nameCells(epp, view),
    POOL: spec?.poolRef?.name ?? "-",
    ENGINE: spec?.engine ?? "-",
    READY: `${status?.readyReplicas ?? 0}/${spec?.replicas ?? 1}`,
    STATUS: word,
    AGE: age(metadata.creationTimestamp, now),
    ...(view.wide && {
      MODE: spec?.mode ?? "-",
      CONFIG: status?.resolved?.configSource ?? "-",
      SERVICE: status?.refs?.service ?? "-",
      PICKER: picker?.word ?? "-",
      MESSAGE: why ?? picker?.why ?? "-",
    }),
  };
  const endpoints = (live && "endpoints" in live ? live.endpoints : []).map((endpoint) => ({
    ...nameCells(epp, view),
    ...endpointCells(endpoint),
  }));
  return { cells, notes: why && !view.wide ? [why] : [], endpoints };
}

/** A picker that has lost its tokenizer, events or metrics keeps serving, and every condition stays True. */
function healthOf(live: LiveReport): { word: string; why?: string } {
  if ("unread" in live) return { word: "Unknown", why: `cannot ask the picker: ${live.unread}` };
  const { tokenizer, events, endpoints } = live;
  const ofEndpoints = (part: "scrape" | "events" | "audit", what: string): string | undefined => {
    const troubles = endpoints.flatMap((endpoint) => endpoint[part]?.trouble ?? []);
    return (
      troubles[0] && `${what} ${troubles.length} of ${endpoints.length} endpoints (${troubles[0].reason})`
    );
  };
  const ejected = endpoints.flatMap(({ name, ejection }) => (ejection ? `${name} (${ejection.reason})` : []));
  const failing = endpoints.filter(
    ({ ejection, responses }) => !ejection && (responses?.errorRate ?? 0) >= 0.5,
  );
  const troubles = [
    endpoints.length === 0 && "the pool has no ready endpoints",
    ejected.length > 0 && `ejected: ${some(ejected)}`,
    failing.length > 0 && `most requests fail at ${some(failing.map(({ name }) => name))}`,
    ofEndpoints("audit", "wrong cache predictions for"),
    tokenizer.trouble && `tokenizer: ${tokenizer.trouble.message}`,
    ofEndpoints("scrape", "no metrics from"),
    ofEndpoints("events", "no cache events from") ??
      (events.trouble && `cache events: ${events.trouble.message}`),
  ].filter(Boolean);
  return troubles.length > 0 ? { word: "Degraded", why: troubles.join("; ") } : { word: "Healthy" };
}

/** Counted from the functions themselves, so it is right even where no controller runs. */
export function setRow(snapshot: SetSnapshot, view: StatusView, now: Date): Row {
  const { set, functions } = snapshot;
  const active = activeOf(set, functions);
  const available = active.filter((nf) => untilAvailable(set, nf, now) === 0).length;
  const shortfalls = shortfallsOf(snapshot, now);
  const isWell = available === desiredOf(set) && available === active.length;
  const cells = {
    ...nameCells(set, view),
    DESIRED: String(desiredOf(set)),
    CURRENT: String(active.length),
    READY: String(active.filter(isReady).length),
    AVAILABLE: String(available),
    STATUS: isWell ? "Available" : (shortfalls[0]?.reason ?? "Unknown"),
    AGE: age(set.metadata.creationTimestamp, now),
    ...(view.wide && { MESSAGE: shortfalls.map(({ message }) => message).join("; ") || "-" }),
  };
  const notes = shortfalls.map(
    ({ message, evidence: [said], advice }) => `${message}${said ? ` (${said})` : ""}; ${advice}`,
  );
  return { cells, notes };
}

function nameCells({ metadata }: KubeObject, { allNamespaces }: StatusView): Row["cells"] {
  return { ...(allNamespaces && { NAMESPACE: metadata.namespace ?? "-" }), NAME: metadata.name };
}

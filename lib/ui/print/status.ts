import type { StoredF5EPP } from "../../cluster/api/kinds.ts";
import type { KubeObject } from "../../cluster/kube/objects.ts";
import {
  activeOf,
  desiredOf,
  isFunctionReady,
  untilAvailable,
} from "../../controller/network-functions/replicas.ts";
import { type SetSnapshot, shortfallsOf } from "../../controller/network-functions/shortfall.ts";
import { summarize } from "../../controller/reconcile/status.ts";
import { age } from "../../core/duration.ts";
import type { Read } from "../../core/read.ts";
import { some } from "../../core/words.ts";
import type { ProxyReport } from "../../picker/report/proxy-report.ts";
import type { PickerReport } from "../../picker/report/report.ts";
import { endpointCells } from "./endpoints.ts";
import { table } from "./text.ts";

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
export type LiveReport = Read<PickerReport, never>;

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
  const endpoints = (live?.state === "found" ? live.object.endpoints : []).map((endpoint) => ({
    ...nameCells(epp, view),
    ...endpointCells(endpoint),
  }));
  return { cells, notes: why && !view.wide ? [why] : [], endpoints };
}

export function tableOf(rows: readonly Record<string, string>[]): string {
  return table([Object.keys(rows[0] ?? {}), ...rows.map((cells) => Object.values(cells))]);
}

/** A proxy's pools, their endpoints, and those that are in no pool. */
export function poolTables({ pools, unidentified }: ProxyReport): string {
  const tables = [
    pools.map((object) => {
      const { pool, models, engine, endpoints, requests } = object;
      const { word, why = "-" } = healthOf({ state: "found", object });
      return {
        POOL: pool,
        MODELS: some(models) || "-",
        ENGINE: engine,
        READY: `${endpoints.filter(({ ejection }) => !ejection).length}/${endpoints.length}`,
        REQUESTS: String(requests.routed),
        STATUS: word,
        MESSAGE: why,
      };
    }),
    pools.flatMap(({ pool, endpoints }) => endpoints.map((each) => ({ POOL: pool, ...endpointCells(each) }))),
    unidentified.map(({ name, trouble }) => ({ UNIDENTIFIED: name, MESSAGE: trouble.message })),
  ];
  return (
    tables.flatMap((rows) => (rows.length > 0 ? tableOf(rows) : [])).join("\n\n") || "There is no endpoint."
  );
}

/** A picker that has lost its tokenizer, events or metrics keeps serving, and every condition stays True. */
function healthOf(live: LiveReport): { word: string; why?: string } {
  if (live.state !== "found") return { word: "Unknown", why: `cannot ask the picker: ${live.reason}` };
  const { tokenizer, events, endpoints } = live.object;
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
    READY: String(active.filter(isFunctionReady).length),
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

import { MANAGER } from "../../cluster/api/names.ts";
import { EVENT, type KubeEvent, type KubeObject, typeMeta } from "../../cluster/kube/objects.ts";
import { type Change, type TaskResult, timestamp } from "./task.ts";

const MAX_NAMED = 6;
const MAX_MESSAGE_LENGTH = 1024;
const REASONS = { created: "Created", configured: "Updated", deleted: "Deleted" } as const;

export type Notice = Required<Pick<KubeEvent, "type" | "reason" | "message">>;

/** One notice for each thing that a pass did to children, however many it did it to. */
export function changeNotices(changes: readonly Change[]): Notice[] {
  return [...Map.groupBy(changes, ({ verb }) => REASONS[verb])].map(([reason, alike]) => {
    const names = alike.slice(0, MAX_NAMED).map(({ object }) => `${object.kind} ${object.metadata.name}`);
    const more = alike.length > MAX_NAMED ? ` and ${alike.length - MAX_NAMED} more` : "";
    return { type: "Normal", reason, message: `${reason} ${names.join(", ")}${more}` };
  });
}

/** A notice if the object's health changed. `waiting` is reported only when it follows `ok`. */
export function healthNotice(outcome: TaskResult): Notice | undefined {
  if ("skipped" in outcome) return undefined;
  const { health, before } = outcome;
  const { level, reason, message } = health;
  if (reason === before?.reason && (level !== "failed" || message === before.message)) return undefined;
  if (level === "waiting" && before?.level !== "ok") return undefined;
  return { type: level === "ok" ? "Normal" : "Warning", reason, message };
}

export function eventAbout({ apiVersion, kind, metadata }: KubeObject, notice: Notice, now: Date): KubeEvent {
  const { namespace, name, uid } = metadata;
  return {
    ...typeMeta(EVENT),
    metadata: { namespace, name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${Bun.randomUUIDv7()}` },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    ...notice,
    message: notice.message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed(),
    count: 1,
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
    source: { component: MANAGER },
    reportingComponent: MANAGER,
  };
}

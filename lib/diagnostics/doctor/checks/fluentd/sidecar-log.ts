// What the fluent-bit sidecar's log says about delivery. It logs failures, and a success only after a retry.
import { FLUENTD_CHECK_CONTAINER } from "../../../../cluster/api/names.ts";
import { excerpt } from "../../../../core/words.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { fluentBitContainer } from "../../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { PASS, SKIP, unknown, type Verdict } from "../../check.ts";
import { memoize } from "../memoize.ts";
import { newestPod } from "../secrets.ts";

/** Most telling first. The side that logs an alert is the one whose certificate was refused. */
const FAILURES = [
  [
    "client",
    /alert (unknown ca|bad certificate|certificate \w+|unsupported certificate|handshake failure|decrypt error|access denied)/i,
  ],
  ["server", /certificate verif\w+ failed/i],
  ["handshake", /\[tls\].*(unexpected eof|wrong version number|error)|handshake (failed|timed? ?out)/i],
  [
    "connection",
    /no upstream connections|getaddrinfo|connection (#\d+ )?(failed|timeout)|cannot get ack|could not write forward/i,
  ],
  ["retry", /failed to flush chunk|cannot be retried/],
] as const;

/** Matches fluent-bit's own lines, as opposed to the picker's that it copies to its output. */
const OWN_LINE = /^(?:(\d{4}-\S+) )?\[\d{4}\/[^\]]+\] \[ *(?:error|warn|info)\] (.*)/;
/** Longer catches failures that recur slowly, but keeps reporting one that is over. */
const RECENT_MS = 15 * 60_000;

interface LoggedFailure {
  kind: (typeof FAILURES)[number][0];
  evidence: string;
  isRecent: boolean;
  /** A chunk ran out of retries. */
  isLost: boolean;
}

/** The most telling failure since the sidecar last reported a delivery. */
export const loggedFailure = memoize((snapshot): LoggedFailure | undefined => {
  const picker = newestPod(snapshot);
  const container = fluentBitContainer(picker?.pod.spec)?.name ?? "";
  const lines = Bun.stripANSI(objectOf(picker?.logs.get(container)) ?? "")
    .split("\n")
    .flatMap((line) => {
      const [, time, text] = OWN_LINE.exec(line) ?? [];
      return text === undefined ? [] : [{ time, text: excerpt(text) }];
    });
  const since = lines.slice(lines.findLastIndex(({ text }) => text.includes("succeeded at retry")) + 1);
  for (const [kind, pattern] of FAILURES) {
    const line = since.findLast(({ text }) => pattern.test(text));
    if (!line) continue;
    return {
      kind,
      evidence: `the log of ${picker?.pod.metadata.name}/${container}${line.time ? `, at ${line.time.slice(0, 19)}Z` : ""}: ${line.text}`,
      isRecent: !(snapshot.now.getTime() - Date.parse(line.time ?? "") > RECENT_MS),
      isLost: since.some(({ text }) => text.includes("cannot be retried")),
    };
  }
  return undefined;
});

/** A failure of one kind, unless it is old and a probe has got through since. */
export function currentFailure(
  snapshot: PickerSnapshot,
  kind: LoggedFailure["kind"],
): LoggedFailure | undefined {
  const failure = loggedFailure(snapshot);
  return failure?.kind === kind && (failure.isRecent || snapshot.probes.fluentd?.state !== "accepted")
    ? failure
    : undefined;
}

/** Our pod turns forwarding off as it starts, if the certificate does not load. */
export function wasTurnedOff(snapshot: PickerSnapshot): boolean {
  return (
    objectOf(newestPod(snapshot)?.logs.get(FLUENTD_CHECK_CONTAINER))?.includes(
      "nothing is sent to fluentd",
    ) ?? false
  );
}

/** The verdict when neither the log nor a probe shows a failure: a pass, if either was seen at all. */
export function verdictWithoutFailure(snapshot: PickerSnapshot): Verdict {
  const { source, probes } = snapshot;
  if (probes.fluentd?.state === "not-checked") return unknown(probes.fluentd);
  if (probes.fluentd) return probes.fluentd.state === "accepted" ? PASS : SKIP;
  if (source === "files" || loggedFailure(snapshot) || wasTurnedOff(snapshot)) return SKIP;
  const picker = newestPod(snapshot);
  if (!picker) return unknown("no picker pod is running");
  const log = picker.logs.get(fluentBitContainer(picker.pod.spec)?.name ?? "");
  if (!log) return SKIP;
  return log.state === "found" ? PASS : unknown(log);
}

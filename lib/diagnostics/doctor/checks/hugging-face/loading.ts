// Whether the tokenizer loaded, from every source: the picker's report, its log and counters, and --probe.

import { excerpt } from "../../../../core/words.ts";
import type { LoadReason } from "../../../../picker/tokenizer/load-failure.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { pickerLog } from "../../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Fault, PASS, SKIP, unknown, type Verdict } from "../../check.ts";
import { memoize } from "../memoize.ts";
import { newestPod } from "../secrets.ts";
import { lookupsOf, noEvidence } from "../signals.ts";
import { tokenRef } from "./source.ts";

interface LoadFailure extends Pick<Fault, "severity" | "consequence" | "evidence" | "inferred"> {
  reason: LoadReason;
  /** How a finding's message ends. */
  effect: string;
}

interface LoadEvidence {
  reason: LoadReason;
  seen: string;
  inferred?: boolean;
}

const status = (code: number, words: string): RegExp =>
  new RegExp(
    `(?:status|http|code|error|answered)\\W{1,4}${code}\\b|\\b${code} (?:client error|${words})`,
    "i",
  );

/** F5's wording is not known, so these are the words of the Hub and of HTTP clients. Most telling first. */
const LOGGED: readonly [LoadReason, RegExp][] = [
  ["bad_token", status(401, "unauthorized")],
  ["gated", status(403, "forbidden")],
  ["unknown_repository", /RepoNotFound|repository not found/i],
  ["no_tokenizer_json", new RegExp(`^(?=.*tokenizer\\.json).*(?:${status(404, "not found").source})`, "i")],
  ["rate_limited", status(429, "too many")],
  [
    "network",
    /no such host|dns error|failed to lookup|network is unreachable|connection (refused|timed out)|i\/o timeout/i,
  ],
];

export function isLoaded(snapshot: PickerSnapshot): boolean {
  const { hit, miss, noQuery } = lookupsOf(snapshot);
  return objectOf(snapshot.report)?.tokenizer.state === "ready" || hit + miss > noQuery;
}

/** The Hub's answer to a probe is about the Secret as it is now, so it outranks what the pod met earlier. */
export const loadError = memoize((snapshot): LoadFailure | undefined => {
  const sources = [probed(snapshot), inPod(snapshot)].filter((witness) => witness !== undefined);
  const [first] = sources;
  if (!first) return undefined;
  const known = {
    reason: first.reason,
    inferred: first.inferred,
    evidence: sources.map(({ seen }) => seen),
  };
  return isLoaded(snapshot)
    ? { ...known, severity: "warning", effect: "so the tokenizer may not load when the picker next starts" }
    : {
        ...known,
        severity: "error",
        effect: `so the tokenizer did not load and cache routing ${snapshot.vendor === "f5" ? "is off" : "only guesses from bytes"}`,
        consequence: "The picker still serves traffic and reports healthy.",
      };
});

/** Judges the failure if it has one of these reasons. Any other is another check's to report. */
export function whenLoadFailed(
  snapshot: PickerSnapshot,
  reasons: readonly LoadReason[],
  judge: (trouble: LoadFailure) => Omit<Fault, "evidence">,
): Verdict {
  const trouble = loadError(snapshot);
  if (trouble) return reasons.includes(trouble.reason) ? { ...trouble, ...judge(trouble) } : SKIP;
  const { probes, report } = snapshot;
  if (probes.hub?.state === "not-checked") return unknown(probes.hub);
  if (probes.hub || isLoaded(snapshot)) return PASS;
  const state = objectOf(report)?.tokenizer.state;
  if (!state) return noEvidence(snapshot);
  return state === "off"
    ? SKIP
    : unknown(`the tokenizer is still ${state === "waiting" ? "waiting for a model's name" : state}`);
}

function probed({ probes: { hub } }: PickerSnapshot): LoadEvidence | undefined {
  if (hub?.state !== "answered" || !hub.trouble) return undefined;
  return {
    reason: hub.trouble.reason as LoadReason,
    seen: `probed ${hub.hub}: ${causeIn(hub.trouble.message)}`,
  };
}

function inPod(snapshot: PickerSnapshot): LoadEvidence | undefined {
  const report = objectOf(snapshot.report);
  if (report) {
    const { trouble, state } = report.tokenizer;
    if (!trouble || state === "ready") return undefined;
    return { reason: trouble.reason as LoadReason, seen: `the picker reports: ${causeIn(trouble.message)}` };
  }
  // F5's picker tries whatever model a client names, so a failure among successes proves nothing.
  const pod = newestPod(snapshot);
  if (!pod || isLoaded(snapshot)) return undefined;
  const lines = (objectOf(pickerLog(pod)) ?? "")
    .split("\n")
    .filter((line) => /tokeniz|hugging ?face/i.test(line));
  if (snapshot.vendor === "kubectl-epp") return inOurLog(lines, pod.pod.metadata.name);
  for (const [logged, pattern] of LOGGED) {
    const line = lines.findLast((each) => pattern.test(each))?.replace(/^\d{4}-\S+ /, "");
    const reason = logged === "bad_token" && !tokenRef(snapshot) ? "no_token" : logged;
    if (line)
      return {
        reason,
        inferred: true,
        seen: `the log of ${pod.pod.metadata.name}: ${excerpt(line)}`,
      };
  }
  return undefined;
}

/** For a reader who may see logs, and not the report. */
function inOurLog(lines: readonly string[], pod: string): LoadEvidence | undefined {
  const last = lines.findLast((line) => /tokenizer (loaded|did not load)/.test(line)) ?? "";
  const [, reason, cause] = /"reason":"(\w+)","error":"([^;]*)/.exec(last) ?? [];
  return reason ? { reason: reason as LoadReason, seen: `the log of ${pod}: ${cause}` } : undefined;
}

/** The picker's messages go on to a next step, which the finding's fix replaces. */
function causeIn(message: string): string {
  return message.split("; ")[0] ?? message;
}

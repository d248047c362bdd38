// The checks of `kubectl epp test`, one for each hop of a request. A hop after the one that broke is skipped.
import type { Trial, TrialRequest } from "../../../snapshot/trial.ts";
import { type Check, type Fault, PASS, SKIP, unknown, type Verdict } from "../../check.ts";
import type { Finding } from "../../finding.ts";
import { byHand, kubectlEpp, sh } from "../../shell.ts";

/** `findings` are doctor's, for the same pool. */
export type JudgedTrial = Trial & { findings: readonly Finding[] };

const HOPS = ["gateway", "route", "picker", "pick", "pod", "engine"] as const;
type Hop = (typeof HOPS)[number];

const UNDELIVERED = [502, 503, 504];

/** Without the picker's record, the status and the body's form are all there is to go by. */
function brokenHop({ status, failure, isApiError, decision }: TrialRequest): Hop | undefined {
  if (!failure) return undefined;
  if (decision.state === "found") {
    if (decision.object.refused) return "pick";
    // Envoy asks the picker even about a request for which it has no route.
    if (status !== undefined && status < 500 && !isApiError) return "route";
    return status === undefined || (UNDELIVERED.includes(status) && !isApiError) ? "pod" : "engine";
  }
  if (status === undefined) return "gateway";
  if (status < 500) return isApiError && status !== 401 && status !== 403 ? "engine" : "route";
  if (decision.state === "missing" || (status === 500 && !isApiError)) return "picker";
  return UNDELIVERED.includes(status) ? "pod" : "engine";
}

function outcomeOf({ status, failure }: TrialRequest): string {
  return status === undefined
    ? `the request got no response: ${failure}`
    : `the response was HTTP ${status}: ${failure}`;
}

/** Doctor's fix, if it found one of `causes`; or else the advice. */
function remedy(
  { findings, namespace }: JudgedTrial,
  causes: readonly string[],
  advice: string,
): Pick<Fault, "cause" | "fix"> {
  const cause = findings.find(
    ({ code, severity }) => severity !== "info" && causes.some((start) => code.startsWith(start)),
  );
  if (cause) return { cause: `${cause.code} ${cause.message}`, fix: [() => cause.fix] };
  return { fix: [byHand(advice), ...(namespace ? [sh`${kubectlEpp(namespace)} doctor -v`] : [])] };
}

interface HopCheck extends Omit<Check, "run" | "severity"> {
  hop: Hop;
  message: string;
  /** The starts of doctor's codes that would break this hop. */
  causes: readonly string[];
  advice(attempt: TrialRequest | undefined): string;
  /** The verdict once the request got past this hop. */
  otherwise?(trial: JudgedTrial): Verdict;
}

function hopCheck({ hop, message, causes, advice, otherwise, ...check }: HopCheck): Check<JudgedTrial> {
  return {
    ...check,
    severity: "error",
    run(trial) {
      const last = trial.attempts.at(-1);
      const broken = last ? brokenHop(last) : "gateway";
      if (broken && HOPS.indexOf(broken) < HOPS.indexOf(hop)) return SKIP;
      if (broken !== hop) return otherwise?.(trial) ?? PASS;
      const { chosen, refused } = last?.decision.state === "found" ? last.decision.object : {};
      const evidence = [
        trial.entry.state === "unreadable" && trial.entry.reason,
        refused ? `the picker answered ${refused}` : last && outcomeOf(last),
        chosen && hop !== "route" && `the picker chose ${chosen}`,
        last?.decision.state === "missing" && hop !== "gateway" && "the picker has no record of the request",
      ];
      return {
        message,
        evidence: evidence.filter((line) => typeof line === "string"),
        inferred: hop !== "gateway" && last?.decision.state === "unreadable",
        ...remedy(trial, causes, advice(last)),
      };
    },
  };
}

const BYPASS_CAUSES = ["EPP1", "EPP202", "EPP21", "EPP23", "EPP240", "EPP261"];

/** A request may succeed without the picker, as it does under FailOpen. */
function pickerWasAsked(trial: JudgedTrial): Verdict {
  const decisions = trial.attempts.map(({ decision }) => decision);
  const unread = decisions.find(({ state }) => state === "unreadable");
  if (unread) return unknown(unread);
  const missed = decisions.filter(({ state }) => state === "missing").length;
  if (missed === 0) return PASS;
  if (trial.attempts.every(({ failure }) => failure))
    return unknown("the picker has no record of the request that failed");
  return {
    message: "Requests are answered without the picker, so routing is blind",
    evidence: [`the picker has no record of ${missed} of the ${decisions.length} requests`],
    ...remedy(
      trial,
      BYPASS_CAUSES,
      "Check that the gateway has the Inference Extension on, and that no other route takes these requests.",
    ),
  };
}

const HOP_CHECKS: readonly HopCheck[] = [
  {
    code: "EPP270",
    hop: "gateway",
    claim: "The gateway can be reached",
    explanation:
      "Raised by `kubectl epp test`. It found no route to the pool, or got no response from the Gateway's address or through a port-forward to its pod. --url names the way in where the cluster's objects do not.",
    message: "The request did not reach the gateway",
    causes: ["EPP111", "EPP201", "EPP202", "EPP204", "EPP205"],
    advice: (attempt) =>
      /cert/i.test(attempt?.failure ?? "")
        ? "Trust the gateway's authority with NODE_EXTRA_CA_CERTS, or pass --insecure."
        : "Check that the gateway is running, or give its address with --url.",
  },
  {
    code: "EPP271",
    hop: "route",
    claim: "The gateway has a route for the request",
    explanation:
      "Raised by `kubectl epp test`. The gateway answered by itself: with 404 if it has not taken the route up, with 401 or 403 if it wants credentials, or with a redirect.",
    message: "The gateway turned the request away",
    causes: ["EPP20", "EPP230", "EPP26"],
    advice: (attempt) =>
      attempt?.status === 401 || attempt?.status === 403
        ? 'Send credentials with --header "Authorization: Bearer $KEY".'
        : "Check the route's status, and that the URL has its host name and path prefix.",
  },
  {
    code: "EPP272",
    hop: "picker",
    claim: "The gateway asks the picker",
    explanation:
      "Raised by `kubectl epp test`. The picker has no record of the request. Under FailClose the gateway then answers with an error. Under FailOpen, or when the route goes around the pool, the request succeeds on some pod, which is easy to miss.",
    message: "The gateway got no answer from the picker",
    causes: [...BYPASS_CAUSES, "EPP203", "EPP6"],
    advice: () => "Check that the gateway can connect to the picker's Service; its log says why it cannot.",
    otherwise: pickerWasAsked,
  },
  {
    code: "EPP273",
    hop: "pick",
    claim: "The picker finds a pod for the request",
    explanation:
      "Raised by `kubectl epp test`. The picker refused the request, and the finding has its reason: the pool has no ready pod, no pod serves the model, or the pool is saturated.",
    message: "The picker refused the request",
    causes: ["EPP22", "EPP430", "EPP440", "EPP445"],
    advice: () => "Act on the picker's reason. --model names another model.",
  },
  {
    code: "EPP274",
    hop: "pod",
    claim: "The gateway reaches the chosen pod",
    explanation:
      "Raised by `kubectl epp test`. The picker named a pod, and the gateway got no response from it. The usual causes are a wrong target port, a NetworkPolicy, an engine that listens only on loopback or speaks TLS, and a sidecar that cannot reach its engine.",
    message: "The gateway got no answer from the model server",
    causes: ["EPP22", "EPP242", "EPP402", "EPP403", "EPP42", "EPP44"],
    advice: () =>
      "Check the pod's log, and that it listens on the pool's target port. A busy pod may need a longer --timeout.",
  },
  {
    code: "EPP275",
    hop: "engine",
    claim: "The model server returns a token",
    explanation:
      "Raised by `kubectl epp test`. The request reached a model server, which answered with an error or with no token. A 404 means that it serves another model, or that the route left a prefix on the path.",
    message: "The model server did not return a token",
    causes: ["EPP260", "EPP261", "EPP224", "EPP410", "EPP43", "EPP44"],
    advice: (attempt) =>
      attempt?.status === 401
        ? 'Send the engine\'s key with --header "Authorization: Bearer $KEY".'
        : "Act on the model server's message. --model names another model.",
  },
];

const choiceObeyed: Check<JudgedTrial> = {
  code: "EPP276",
  severity: "error",
  claim: "The pod that the picker chose is the one that answers",
  explanation:
    "Raised by `kubectl epp test`. The gateway asked the picker, and then sent the request to another pod. Which pod answered is taken from the gateway where it says so, and otherwise from whose token counters moved. It is a warning if only some requests went astray, as a retry would make them.",
  run(trial) {
    const picked = trial.attempts.flatMap(({ decision, answeredBy, failure }) =>
      decision.state === "found" && !failure ? [{ chosen: decision.object.chosen, answeredBy }] : [],
    );
    if (picked.length === 0) return SKIP;
    const astray = picked.filter(({ chosen, answeredBy }) => answeredBy && answeredBy !== chosen);
    if (astray.length === 0)
      return picked.some(({ answeredBy }) => answeredBy)
        ? PASS
        : unknown("the gateway does not say which pod answered, and the pods' counters do not show it");
    return {
      severity: astray.length > 1 ? "error" : "warning",
      message: "The gateway ignores the picker's choice, so routing is blind",
      evidence: [
        ...new Set(
          astray.map(({ chosen, answeredBy }) => `the picker chose ${chosen}, and ${answeredBy} answered`),
        ),
      ],
      ...remedy(
        trial,
        ["EPP207", "EPP230"],
        "Have the gateway send each request to the address in x-gateway-destination-endpoint.",
      ),
    };
  },
};

const repeatCached: Check<JudgedTrial> = {
  code: "EPP277",
  severity: "warning",
  claim: "A repeated prompt hits the cache",
  explanation:
    "Raised by `kubectl epp test`. The same prompt was sent three times, and no repeat found any of it cached. Either the engine keeps no prefix cache, or the repeats went to other pods. The count comes from the response's usage, or else from the pod's own counter.",
  causedBy: ["EPP272", "EPP276"],
  run(trial) {
    const [, ...repeats] = trial.attempts.filter(({ failure }) => !failure);
    if (repeats.length === 0) return SKIP;
    if (repeats.some(({ cachedTokens }) => cachedTokens)) return PASS;
    if (repeats.some(({ cachedTokens }) => cachedTokens === undefined))
      return unknown(
        "the responses do not count cached tokens; vLLM's do with --enable-prompt-tokens-details, and SGLang's with --enable-cache-report",
      );
    return {
      message: "A repeated prompt was computed again, so the cache saves nothing",
      evidence: [`${repeats.length} repeats had no cached token`],
      ...remedy(
        trial,
        ["EPP409", "EPP406", "EPP3", "EPP8"],
        "Check that the engine has prefix caching on, and that the picker has a prefix scorer.",
      ),
    };
  },
};

export const TRIAL_CHECKS: readonly Check<JudgedTrial>[] = [
  ...HOP_CHECKS.map(hopCheck),
  choiceObeyed,
  repeatCached,
];

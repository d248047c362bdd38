import type { Outcome } from "../../pick.ts";

/** Each reason becomes a metric label. */
export const FAILURES = {
  "server-error": "it answers with a 5xx",
  unavailable: "it refuses or resets connections, or answers 502, 503 or 504",
  "not-found": "it answers 404 for a model that it says it serves",
  "stream-error": "its streams end in an error",
  "no-response": "it takes requests and does not answer them",
  cancelled: "its responses are cut short",
  rejected: "it rejects requests with a 4xx",
} as const;

export type FailureReason = keyof typeof FAILURES;

export type RequestResult = "ok" | "unobserved" | FailureReason;

/** What an outcome says about the endpoint that served it. */
export function resultOf({ status = 200, streamError, cancelled, unobserved }: Outcome): RequestResult {
  if (status >= 502 && status <= 504) return "unavailable";
  if (status >= 500) return "server-error";
  if (status === 404) return "not-found";
  if (status >= 400) return "rejected";
  if (streamError) return "stream-error";
  if (cancelled) return "cancelled";
  return unobserved ? "unobserved" : "ok";
}

/**
 * Failures are compared with the peers' failures of the same class. A gateway shows a client that left just
 * as it shows a pod that broke off, and a 4xx is nearly always the request's fault, so those stand apart.
 */
export type FailureClass = "error" | "cancelled" | "rejected";

export function classOf(reason: FailureReason): FailureClass {
  return reason === "cancelled" || reason === "rejected" ? reason : "error";
}

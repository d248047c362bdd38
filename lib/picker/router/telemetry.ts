// What the router tells an access log, a recording or a tracer about each request.
import type { RoutingConfig } from "../config/load.ts";
import { controlHeader } from "../control-headers.ts";
import type { Outcome, PickRequest, Refusal } from "../pick.ts";
import { type DecisionEntry, truncated } from "./decision-log.ts";
import type { Prompt } from "./prompt.ts";

/** A request that has just been routed or refused. Its entry gets an `outcome` when it ends. */
export interface DecidedRequest {
  entry: DecisionEntry;
  tenant: string;
  /** By `performance.now()`. For a retry, when the first attempt began. */
  startedAt: number;
  /** When this attempt began, and when it was routed or refused. */
  attemptAt: number;
  decidedAt: number;
  /** The first is 1. */
  attempt: number;
}

export interface RequestTrace {
  /** To set on the request. */
  headers?: Record<string, string>;
  ended(outcome: Outcome): void;
}

/** Neither the headers, which hold the client's credentials, nor the prompt may be kept. */
export type Telemetry = (
  request: DecidedRequest,
  headers: NonNullable<PickRequest["headers"]>,
  prompt?: Prompt,
) => RequestTrace;

export function tenantOf(
  headers: NonNullable<PickRequest["headers"]>,
  { isLlmD, flowOf }: Partial<RoutingConfig> = {},
): string {
  return truncated(controlHeader(headers, "fairnessId", isLlmD) || flowOf?.(headers) || "default-flow");
}

/** For a request that a transport refuses before it reaches a router. */
export function reportRefusal(
  telemetry: Telemetry,
  request: { headers: NonNullable<PickRequest["headers"]>; model: string; startedAt: number },
  refused: Refusal,
): void {
  const { headers, startedAt } = request;
  const [id, model] = [truncated(headers["x-request-id"] ?? ""), truncated(request.model)];
  const entry = { id, time: Date.now(), model, targetModel: model, priority: 0, choices: [], refused };
  const times = { startedAt, attemptAt: startedAt, decidedAt: performance.now() };
  telemetry({ entry, tenant: tenantOf(headers), attempt: 1, ...times }, headers).ended({
    status: refused.status,
  });
}

export function allOf(sinks: readonly Telemetry[]): Telemetry | undefined {
  if (sinks.length <= 1) return sinks[0];
  return (request, headers, prompt) => {
    const traces = sinks.map((sink) => sink(request, headers, prompt));
    return {
      headers: Object.assign({}, ...traces.map((trace) => trace.headers)),
      ended(outcome) {
        for (const trace of traces) trace.ended(outcome);
      },
    };
  };
}

// OpenTelemetry spans. The SDK reads the OTEL_* variables itself, and is loaded only when they ask for traces.
import {
  DiagLogLevel,
  diag,
  propagation,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { envDetector, hostDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import { rateLimitedWarn } from "../../core/rate-limited-warn.ts";
import { VERSION } from "../../core/version.ts";
import { excerpt } from "../../core/words.ts";
import type { Telemetry } from "../router/telemetry.ts";

const NAME = "kubectl-epp";

export interface Tracing {
  telemetry: Telemetry;
  /** Sends the spans that are left. */
  close(): Promise<void>;
}

/** One span for each attempt, which is the caller's child and the engine's parent. */
export function startTracing(logger: Logger): Tracing {
  const warn = rateLimitedWarn(logger);
  const complain = (error: unknown): void =>
    warn({ error: excerpt(messageOf(error)) }, "cannot send spans; check the OTEL_ variables");
  const sdk = new NodeSDK({
    resource: resourceFromAttributes({ "service.name": NAME, "service.version": VERSION }),
    // Not the process's detector, which would send the command line.
    resourceDetectors: [hostDetector, envDetector],
    metricReaders: [],
    logRecordProcessors: [],
  });
  diag.setLogger({ verbose() {}, debug() {}, info() {}, warn: complain, error: complain }, DiagLogLevel.WARN);
  sdk.start();
  const tracer = trace.getTracer(NAME, VERSION);

  const telemetry: Telemetry = ({ entry, tenant, attempt, attemptAt, decidedAt }, incoming) => {
    const parent = propagation.extract(ROOT_CONTEXT, incoming);
    const startTime = entry.time - (decidedAt - attemptAt);
    const attributes = {
      "gen_ai.request.model": entry.model,
      "epp.request_id": entry.id,
      "epp.tenant": tenant,
      "epp.priority": entry.priority,
      "epp.attempt": attempt,
      "epp.pod": entry.choices[0]?.winner.name,
      "epp.predicted_cached_tokens": entry.prefix?.cachedTokens,
    };
    const span = tracer.startSpan("epp.request", { kind: SpanKind.SERVER, startTime, attributes }, parent);
    span.addEvent(entry.refused ? "refused" : "picked", entry.time);
    const headers: Record<string, string> = {};
    propagation.inject(trace.setSpan(parent, span), headers);
    return {
      headers,
      ended({ status, usage, streamError }) {
        const { result = entry.refused?.code, ttftMs, durationMs = 0 } = entry.outcome ?? {};
        if (ttftMs !== undefined) span.addEvent("first token", entry.time + ttftMs);
        span.setAttributes({
          "http.response.status_code": status,
          "gen_ai.usage.input_tokens": usage?.inputTokens,
          "gen_ai.usage.cache_read.input_tokens": usage?.cachedTokens,
          "gen_ai.usage.output_tokens": usage?.outputTokens,
          "epp.result": result,
        });
        if (streamError || (status ?? 0) >= 500)
          span.setStatus({ code: SpanStatusCode.ERROR, message: result });
        span.end(entry.time + durationMs);
      },
    };
  };
  return { telemetry, close: () => sdk.shutdown().catch(complain) };
}

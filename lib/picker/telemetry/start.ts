import type { Logger } from "../../core/log.ts";
import { allOf, type Telemetry } from "../router/telemetry.ts";
import { accessLog } from "./access-log.ts";

/** Starts what is asked for. With nothing, `telemetry` is undefined and requests pay nothing. */
export async function startTelemetry(
  files: { accessLog?: string; record?: string },
  logger: Logger,
): Promise<{ telemetry: Telemetry | undefined; close(): Promise<void> }> {
  const tracing = wantsTraces() ? (await import("./tracing.ts")).startTracing(logger) : undefined;
  const sinks = [
    files.accessLog ? accessLog(files.accessLog) : undefined,
    files.record ? (await import("./recording.ts")).recording(files.record) : undefined,
    tracing?.telemetry,
  ];
  return {
    telemetry: allOf(sinks.filter((sink) => sink !== undefined)),
    close: async () => tracing?.close(),
  };
}

/** The SDK's own default is to send to localhost, where most people have no collector. */
function wantsTraces(): boolean {
  const { OTEL_TRACES_EXPORTER: exporter, OTEL_SDK_DISABLED: disabled, ...env } = process.env;
  if (disabled?.toLowerCase() === "true" || exporter === "none") return false;
  return Boolean(exporter || env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT);
}

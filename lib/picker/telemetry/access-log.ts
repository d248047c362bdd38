import type { JsonObject } from "../../core/json.ts";
import { countingDrops, rotatingFileSink, streamSink } from "../../core/log-sinks.ts";
import type { Outcome } from "../pick.ts";
import type { DecidedRequest, Telemetry } from "../router/telemetry.ts";

/** About 300,000 requests. The file before it is kept too. */
const FILE_BYTES = 128 * 2 ** 20;

/** Writes one JSON line for each request to a file or, for `-`, to stdout. */
export function accessLog(path: string): Telemetry {
  const write = countingDrops(path === "-" ? streamSink(process.stdout) : rotatingFileSink(path, FILE_BYTES));
  return (request) => ({
    ended(outcome) {
      if (!outcome.retried) write(`${JSON.stringify(accessLine(request, outcome))}\n`);
    },
  });
}

export function accessLine(
  { entry, tenant, startedAt, decidedAt, attempt }: DecidedRequest,
  outcome: Outcome,
): JsonObject {
  const { id, model, targetModel, priority, choices, refused, prefix } = entry;
  const { result, ttftMs, durationMs = 0, servedBy } = entry.outcome ?? {};
  const waitMs = decidedAt - startedAt;
  const totalMs = performance.now() - startedAt;
  return {
    version: 1,
    time: new Date(entry.time - waitMs).toISOString(),
    id,
    tenant,
    model,
    targetModel: targetModel === model ? undefined : targetModel,
    priority,
    pod: servedBy ?? choices[0]?.winner.name,
    attempts: attempt,
    status: outcome.status,
    result: refused?.code ?? result,
    inputTokens: outcome.usage?.inputTokens,
    cachedTokens: outcome.usage?.cachedTokens,
    predictedCachedTokens: prefix?.cachedTokens,
    outputTokens: outcome.usage?.outputTokens,
    chunks: outcome.chunks,
    waitMs: rounded(waitMs),
    // The outcome counts from the start of the pick, which is within the wait.
    ttftMs: ttftMs && rounded(totalMs - durationMs + ttftMs),
    durationMs: rounded(totalMs),
  };
}

function rounded(ms: number): number {
  return Math.round(10 * ms) / 10;
}

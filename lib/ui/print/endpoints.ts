import { percent, some } from "../../core/words.ts";
import type { EndpointReport } from "../../picker/report/report.ts";
import { milliseconds } from "./figures.ts";

/** What came back from an endpoint, by column heading. */
export function endpointCells(endpoint: EndpointReport): Record<string, string> {
  const { name, responses, audit, ejection, speed } = endpoint;
  return {
    POD: name,
    STATE: ejection ? `Ejected (${ejection.reason})` : "Serving",
    ERRORS: responses ? `${errorCount(endpoint)}/${responses.total}` : "-",
    TTFT: milliseconds(responses?.ttftMs),
    ITL: milliseconds(responses?.interTokenMs),
    SLOWNESS: speed?.slowness?.toFixed(1) ?? "-",
    "HITS PREDICTED": percent(audit?.predictedHitRate),
    "HITS ACTUAL": percent(audit?.actualHitRate),
  };
}

/** Clients that left are not counted. */
export function errorCount({ responses }: EndpointReport): number {
  const { cancelled: _, ...errors } = responses?.errors ?? {};
  return Object.values(errors).reduce((sum, count) => sum + count, 0);
}

/** What the endpoint's answers have shown to be wrong with it. */
export function responseProblems({ ejection, audit, missingModels = [] }: EndpointReport): string[] {
  return [
    ejection && `ejected: ${ejection.message}`,
    missingModels.length > 0 && `answers 404 for ${some(missingModels)}`,
    audit?.trouble && `predictions: ${audit.trouble.message}`,
  ].filter((trouble) => typeof trouble === "string");
}

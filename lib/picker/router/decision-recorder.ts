import type { Logger } from "../../core/log.ts";
import { type DecisionEntry, DecisionLog, truncated } from "./decision-log.ts";
import type { RoutingJob } from "./job.ts";
import type { RequestTrace, Telemetry } from "./telemetry.ts";

export interface RecordedDecision {
  entry: DecisionEntry;
  trace: RequestTrace | undefined;
}

/** Tells the decision log, the debug log and telemetry where each request went, or why it was refused. */
export class DecisionRecorder {
  readonly log: DecisionLog = new DecisionLog();
  readonly #logger: Logger;
  readonly #telemetry: Telemetry | undefined;

  constructor(logger: Logger, telemetry: Telemetry | undefined) {
    this.#logger = logger;
    this.#telemetry = telemetry;
  }

  record(
    job: RoutingJob,
    result: Pick<DecisionEntry, "choices" | "rank" | "prefix" | "refused">,
  ): RecordedDecision {
    const { headers, prompt, target, priority, tenant, startedAt, retry } = job;
    const entry = {
      id: truncated(headers["x-request-id"] || crypto.randomUUID()),
      time: Date.now(),
      model: truncated(prompt.model),
      targetModel: truncated(target),
      priority,
      ...result,
    };
    this.log.add(entry);
    const [{ winner, decision } = {}] = result.choices;
    this.#logger.debug(
      { requestId: entry.id, endpoint: winner?.name, decision, refused: result.refused },
      "picked",
    );
    const trace = this.#telemetry?.(
      {
        entry,
        tenant,
        startedAt: retry?.startedAt ?? startedAt,
        attemptAt: startedAt,
        decidedAt: performance.now(),
        attempt: 1 + (retry?.tried.length ?? 0),
      },
      headers,
      prompt,
    );
    return { entry, trace };
  }
}

import { SILENT } from "../../lib/core/log.ts";
import { Budget } from "../../lib/picker/server/budget.ts";
import { selfSigned } from "../../lib/picker/server/serve/certificate.ts";
import { listen } from "../../lib/picker/server/serve/listeners.ts";
import { readMetric } from "./binary.ts";

const keyPair = selfSigned();

/**
 * The real listeners, in this process, around a picker that says what `answer(question)` tells it to.
 * `picks` records each question, and what the wire then reported of it.
 */
export async function startScripted(answer, { isReady = () => true, logger = SILENT } = {}) {
  const picks = [];
  async function pick(question) {
    const record = { ...question, body: Buffer.from(question.body).toString(), firstBytes: 0, outcomes: [] };
    picks.push(record);
    return {
      ok: true,
      fallbacks: [],
      headers: {},
      responseHeaders: {},
      firstByte: () => record.firstBytes++,
      done: (outcome) => record.outcomes.push(outcome),
      ...(await answer(question)),
    };
  }
  const { ports, replica, close } = await listen(
    { pick, priorityOf: () => 0, metrics: async () => "" },
    {
      host: "127.0.0.1",
      ports: { extProc: 0, health: 0, metrics: 0 },
      keyPair,
      requireTls: false,
      budget: new Budget(2 ** 28),
      assumedMode: "FULL_DUPLEX_STREAMED",
      isReady,
      logger,
    },
  );
  return {
    picks,
    replica,
    extProc: `127.0.0.1:${ports.extProc}`,
    metric: (name, labels = {}) => readMetric(`127.0.0.1:${ports.metrics}`, name, labels),
    stop(graceMs = 0) {
      replica.lead();
      return close(graceMs);
    },
  };
}

/** An answer that never comes, as in a full queue, until the request is cancelled. */
export function queued({ signal }) {
  const refusal = { ok: false, status: 503, code: "ServiceUnavailable", message: "left the queue" };
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(refusal)));
}

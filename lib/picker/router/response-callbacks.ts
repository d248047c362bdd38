import type { RoutingConfig } from "../config/load.ts";
import type { Outcome, Picked } from "../pick.ts";
import type { InFlightRequest } from "../pool/in-flight-request.ts";
import type { RecordedDecision } from "./decision-recorder.ts";
import type { Meter } from "./metrics/requests.ts";
import type { ResponseHolder, StoredResponses } from "./stored-responses.ts";

interface Storage {
  stored: StoredResponses;
  holder: ResponseHolder;
}

/** All that is to be told how a request's response went. */
interface Followers extends RecordedDecision, Pick<RoutingConfig, "onServed"> {
  meter: Meter;
  flow: string;
  /** Set if the engine may store the response. */
  storage: Storage | undefined;
}

/** These closures are made outside the router, so that a long response does not retain its body or prompt. */
export function responseCallbacks(
  inFlight: InFlightRequest,
  { entry, trace, meter, flow, onServed, storage }: Followers,
): Pick<Picked, "firstByte" | "done" | "isStalled"> {
  let stage: "waiting" | "responding" | "over" = "waiting";
  return {
    isStalled: () => inFlight.isStalled,
    firstByte() {
      if (stage !== "waiting") return;
      stage = "responding";
      inFlight.firstByte(performance.now());
      meter.firstByte();
    },
    done(outcome = {}) {
      if (stage === "over") return;
      stage = "over";
      entry.outcome = inFlight.finish(outcome, performance.now());
      meter.done(outcome);
      if (storage) remember(storage, outcome);
      trace?.ended(outcome);
      for (const served of onServed) {
        // Most streams report no usage.
        const inputTokens = outcome.usage?.inputTokens || entry.prefix?.promptTokens || 0;
        const outputTokens = outcome.usage?.outputTokens || outcome.chunks || 0;
        served(flow, { inputTokens, outputTokens }, performance.now());
      }
    },
  };
}

function remember({ stored, holder }: Storage, { responseId, servedBy = holder.address }: Outcome): void {
  if (responseId) stored.remember(responseId, servedBy === holder.address ? holder : { address: servedBy });
}

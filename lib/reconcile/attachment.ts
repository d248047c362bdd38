import { type Attachment, verdictOn } from "../api/objectives.ts";
import type { Condition } from "../api/status.ts";
import type { Kind } from "../kube/objects.ts";
import { handsOff, type Outcome, type Standing, stamped, type Task, type Writer } from "./task.ts";

/** Keeps the `Accepted` condition of an InferenceObjective or InferenceModelRewrite true to its spec. */
export function attachmentTask(
  kind: Kind<Attachment>,
  object: Attachment,
  poolExists: (name: string) => boolean,
  takeOver: boolean,
): Task {
  async function run(writer: Writer): Promise<Outcome> {
    const skipped = handsOff(object, takeOver);
    if (skipped) return { skipped };

    const verdict = verdictOn(object, poolExists);
    const earlier = object.status?.conditions ?? [];
    const status = verdict.reason === "Accepted" ? "True" : "False";
    const accepted: Condition = stamped(
      { type: "Accepted", status, ...verdict, observedGeneration: object.metadata.generation },
      earlier,
      new Date(),
    );
    // Upstream's CRD gives a new objective a placeholder of another type, which waits for a controller.
    const others = earlier.filter(({ type, reason }) => type !== accepted.type && reason !== "Pending");
    await writer.setStatus(kind, object, { conditions: [accepted, ...others] });
    const before = earlier.find(({ type }) => type === accepted.type);
    return { standing: standingOf(accepted), before: before && standingOf(before) };
  }
  return { subject: object, run };
}

function standingOf({ status, reason, message }: Condition): Standing {
  return { level: status === "True" ? "ok" : "failed", reason, message };
}

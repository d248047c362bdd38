import { type Attachment, acceptanceOf } from "../../cluster/api/objectives.ts";
import type { F5EPPCondition } from "../../cluster/api/status.ts";
import type { Kind } from "../../cluster/kube/objects.ts";
import {
  foreignManagerReason,
  type Health,
  type ObjectWriter,
  stamped,
  type Task,
  type TaskResult,
} from "./task.ts";

/** Keeps the `Accepted` condition of an InferenceObjective or InferenceModelRewrite true to its spec. */
export function attachmentTask(
  kind: Kind<Attachment>,
  object: Attachment,
  poolExists: (name: string) => boolean,
  takeOver: boolean,
): Task {
  async function run(writer: ObjectWriter): Promise<TaskResult> {
    const skipped = foreignManagerReason(object, takeOver);
    if (skipped) return { skipped };

    const verdict = acceptanceOf(object, poolExists);
    const earlier = object.status?.conditions ?? [];
    const status = verdict.reason === "Accepted" ? "True" : "False";
    const accepted: F5EPPCondition = stamped(
      { type: "Accepted", status, ...verdict, observedGeneration: object.metadata.generation },
      earlier,
      new Date(),
    );
    // Upstream's CRD gives a new objective a placeholder of another type, which waits for a controller.
    const others = earlier.filter(({ type, reason }) => type !== accepted.type && reason !== "Pending");
    await writer.setStatus(kind, object, { conditions: [accepted, ...others] });
    const before = earlier.find(({ type }) => type === accepted.type);
    return { health: healthOf(accepted), before: before && healthOf(before) };
  }
  return { subject: object, run };
}

function healthOf({ status, reason, message }: F5EPPCondition): Health {
  return { level: status === "True" ? "ok" : "failed", reason, message };
}

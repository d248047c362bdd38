import type { KubeClient } from "../../cluster/kube/client.ts";
import { ApiError, hasCode } from "../../cluster/kube/errors.ts";
import { labelSelector } from "../../cluster/kube/objects.ts";
import {
  foreignManagerReason,
  type Health,
  type ObjectWriter,
  type Task,
  type TaskResult,
} from "../reconcile/task.ts";
import {
  NETWORK_FUNCTION,
  NETWORK_FUNCTION_SET,
  type NetworkFunction,
  type NetworkFunctionReplicaSet,
} from "./kinds.ts";
import {
  activeOf,
  desiredOf,
  functionFor,
  oldFailures,
  pickForDeletion,
  REPLICA_FAILURE,
  type ReplicaFailure,
  replicaSetStatusOf,
  untilAvailable,
} from "./replicas.ts";
import type { SetStatus } from "./schema.ts";
import { MISMATCH, selectsTemplate } from "./selector.ts";

/** Parallel writes. More scales faster, but wastes more requests when the API server starts refusing. */
const MAX_BATCH = 32;

export interface SetOptions {
  client: KubeClient;
  takeOver: boolean;
  /** The most functions to create or delete in one pass. */
  budget: number;
  mayWrite(): boolean;
}

/** One pass over one set. `known` may be stale: it can show that nothing is needed, but never decides a scaling. */
export function setTask(
  set: NetworkFunctionReplicaSet,
  known: readonly NetworkFunction[],
  options: SetOptions,
): Task {
  async function run(writer: ObjectWriter): Promise<TaskResult> {
    const skipped = foreignManagerReason(set, options.takeOver);
    if (skipped) return { skipped };

    const scaling = new Scaling(set, activeOf(set, known), writer, options);
    const failure: ReplicaFailure | undefined = selectsTemplate(set.spec)
      ? await scaling.run()
      : { reason: "InvalidSelector", message: `spec.selector: ${MISMATCH}` };
    const { active } = scaling;
    const now = new Date();
    const status = replicaSetStatusOf(set, active, failure, now);
    await writer.setStatus(NETWORK_FUNCTION_SET, set, status);
    for (const nf of oldFailures(set, known).slice(-options.budget)) {
      if (options.mayWrite()) await deleteUnlessGone(writer, nf);
    }

    const waits = active
      .map((nf) => untilAvailable(set, nf, now))
      .filter((ms) => ms > 0 && Number.isFinite(ms));
    const unfinished = active.length !== desiredOf(set) && failure?.reason !== "InvalidSelector";
    return {
      health: healthOf(set, status),
      before:
        set.status?.observedGeneration === status.observedGeneration && set.status
          ? healthOf(set, set.status)
          : undefined,
      retry: unfinished,
      againInMs: unfinished && writer.changes.length >= options.budget ? 0 : waits.sort((a, b) => a - b)[0],
    };
  }
  return { subject: set, run };
}

function deleteUnlessGone(writer: ObjectWriter, nf: NetworkFunction): Promise<void> {
  return writer.delete(NETWORK_FUNCTION, nf).catch((error) => {
    if (!hasCode(error, 404, 409)) throw error;
  });
}

function healthOf(set: NetworkFunctionReplicaSet, { conditions, availableReplicas = 0 }: SetStatus): Health {
  const failure = conditions?.find(({ type }) => type === REPLICA_FAILURE);
  if (failure)
    return { level: "failed", reason: failure.reason ?? REPLICA_FAILURE, message: failure.message ?? "" };
  const message = `${availableReplicas} of ${desiredOf(set)} functions are available`;
  return availableReplicas >= desiredOf(set)
    ? { level: "ok", reason: "Available", message }
    : { level: "waiting", reason: "ReplicasUnavailable", message };
}

/** Closes the gap to `replicas` in growing batches, so that a refusal costs one request and not hundreds. */
class Scaling {
  active: NetworkFunction[];
  readonly #set: NetworkFunctionReplicaSet;
  readonly #writer: ObjectWriter;
  readonly #options: SetOptions;

  constructor(
    set: NetworkFunctionReplicaSet,
    active: NetworkFunction[],
    writer: ObjectWriter,
    options: SetOptions,
  ) {
    this.active = active;
    this.#set = set;
    this.#writer = writer;
    this.#options = options;
  }

  /** Positive when functions are missing. */
  get #gap(): number {
    return desiredOf(this.#set) - this.active.length;
  }

  async run(): Promise<ReplicaFailure | undefined> {
    if (this.#gap === 0) return undefined;
    try {
      await this.#closeGap();
      return undefined;
    } catch (error) {
      if (!(error instanceof ApiError) || [401, 429].includes(error.code)) throw error;
      if (error.causes.includes("NamespaceTerminating")) return undefined;
      // Each attempt has a new name, which would make every retry a change of status.
      const generated = new RegExp(
        `${RegExp.escape(`${this.#set.metadata.name}-`.slice(0, 58))}[a-z0-9]{5}\\b`,
        "g",
      );
      const message = error.message.replace(generated, (name) => `${name.slice(0, -5)}*`);
      return { reason: this.#gap > 0 ? "FailedCreate" : "FailedDelete", message };
    }
  }

  async #closeGap(): Promise<void> {
    await this.#recount();
    const direction = Math.sign(this.#gap);
    let allowed = Math.min(Math.abs(this.#gap), this.#options.budget);
    for (let size = 1; allowed > 0 && (await this.#stillWanted()); size = Math.min(2 * size, MAX_BATCH)) {
      // Requests of a controller that has just died may have landed since the first count.
      if (size > 1 && Math.abs(this.#gap) <= 2 * MAX_BATCH && !this.#writer.dryRun) await this.#recount();
      allowed = Math.min(allowed, direction * this.#gap);
      const count = Math.max(0, Math.min(size, allowed));
      allowed -= count;
      const writes =
        direction > 0
          ? Array.from({ length: count }, () => this.#create())
          : pickForDeletion(this.active, count).map((nf) => this.#delete(nf));
      const refused = (await Promise.allSettled(writes)).find((result) => result.status === "rejected");
      if (refused) throw refused.reason;
    }
  }

  async #recount(): Promise<void> {
    const { metadata, spec } = this.#set;
    const scope = {
      namespace: metadata.namespace,
      labelSelector: labelSelector(spec.selector.matchLabels ?? {}),
    };
    this.active = activeOf(this.#set, (await this.#options.client.list(NETWORK_FUNCTION, scope)).items);
  }

  /** The set itself may be stale too, or may be edited during a long pass. */
  async #stillWanted(): Promise<boolean> {
    const { uid, generation } = this.#set.metadata;
    const live = (await this.#options.client.find(NETWORK_FUNCTION_SET, this.#set.metadata))?.metadata;
    return (
      this.#options.mayWrite() &&
      live?.uid === uid &&
      live?.generation === generation &&
      !live?.deletionTimestamp
    );
  }

  async #create(): Promise<void> {
    const created = await this.#writer.create(NETWORK_FUNCTION, functionFor(this.#set));
    this.active.push(created);
  }

  async #delete(nf: NetworkFunction): Promise<void> {
    await deleteUnlessGone(this.#writer, nf);
    this.active = this.active.filter((other) => other !== nf);
  }
}

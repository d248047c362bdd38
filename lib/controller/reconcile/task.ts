// What `reconcile` and `watch` have in common: a task brings one object up to date through an ObjectWriter.
import { MANAGER } from "../../cluster/api/names.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import type { Kind, KubeObject } from "../../cluster/kube/objects.ts";

/** The limit of Kubernetes' standard Condition type. */
const MAX_MESSAGE_LENGTH = 32_768;

/** An object's health after a pass. `waiting` is for something that no write of ours can hasten. */
export interface Health {
  level: "ok" | "waiting" | "failed";
  reason: string;
  message: string;
}

export type TaskResult =
  | { skipped: string }
  | {
      health: Health;
      /** What its status said before, if anything. */
      before?: Health;
      /** No watch would announce the end of the obstacle, so the pass must be repeated. */
      retry?: boolean;
      /** Requeue after this long, because the status will change with no event. */
      againInMs?: number;
    };

export interface Task {
  subject: KubeObject & { status?: object };
  /** Throws if the cluster failed, as opposed to refusing. */
  run(writer: ObjectWriter): Promise<TaskResult>;
}

export interface Change {
  verb: "created" | "configured" | "deleted";
  /** The child as the write left it or, if it was deleted, as it last was. */
  object: KubeObject;
  before?: KubeObject;
}

export interface WriterOptions {
  dryRun?: boolean;
  /** Gets what the server stored. */
  onStored?(kind: Kind, object: KubeObject): void;
}

/** Makes one task's writes and remembers them, so that a task that fails half way can still report them. */
export class ObjectWriter {
  readonly changes: Change[] = [];
  /** The subject's status, if it changed. */
  status: { before: object | undefined; after: object } | undefined;
  readonly #client: KubeClient;
  readonly #options: WriterOptions;

  constructor(client: KubeClient, options: WriterOptions) {
    this.#client = client;
    this.#options = options;
  }

  get dryRun(): boolean {
    return this.#options.dryRun ?? false;
  }

  async apply<T extends KubeObject>(kind: Kind<T>, desired: T, before: T | undefined): Promise<T> {
    const object = await this.#client.apply(kind, desired, this.#options);
    this.#options.onStored?.(kind, object);
    // A webhook that strips a field makes a child look drifted for ever, though applying changes nothing.
    if (this.dryRun || object.metadata.resourceVersion !== before?.metadata.resourceVersion)
      this.changes.push({ verb: before ? "configured" : "created", object, before });
    return object;
  }

  async create<T extends KubeObject>(kind: Kind<T>, desired: T): Promise<T> {
    const object = await this.#client.create(kind, desired, this.#options);
    this.#options.onStored?.(kind, object);
    this.changes.push({ verb: "created", object });
    return object;
  }

  async delete(kind: Kind, object: KubeObject): Promise<void> {
    if (!this.dryRun) await this.#client.delete(kind, object);
    this.changes.push({ verb: "deleted", object, before: object });
  }

  /** Writes nothing if the object has this status already. */
  async setStatus<T extends Task["subject"]>(
    kind: Kind<T>,
    object: T,
    status: NonNullable<T["status"]>,
  ): Promise<void> {
    if (Bun.deepEquals(status, object.status)) return;
    if (!this.dryRun) {
      const stored = await this.#client.replaceStatus(kind, { ...object, status });
      this.#options.onStored?.(kind, stored);
    }
    this.status = { before: object.status, after: status };
  }
}

/** Why an object must be left alone, if it must. Another manager of its status is another controller at work. */
export function foreignManagerReason({ metadata }: KubeObject, takeOver: boolean): string | undefined {
  const rival = metadata.managedFields?.find(
    ({ subresource, manager }) => subresource === "status" && manager !== MANAGER,
  )?.manager;
  return rival && !takeOver
    ? `"${rival}" writes its status; stop that controller and pass --take-over`
    : undefined;
}

export function leftAlone(tasks: readonly Task[], skipped: string): Task[] {
  return tasks.map(({ subject }) => ({ subject, run: async () => ({ skipped }) }));
}

/** A condition with its lastTransitionTime, which moves only when the status flips. */
export function stamped<T extends Record<"type" | "status" | "message", string>>(
  condition: T,
  earlier: readonly { type: string; status: string; lastTransitionTime?: string }[] | undefined,
  now: Date,
): T & { lastTransitionTime: string } {
  const same = earlier?.find(({ type, status }) => type === condition.type && status === condition.status);
  return {
    ...condition,
    message: condition.message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed(),
    lastTransitionTime: same?.lastTransitionTime ?? timestamp(now),
  };
}

/** As the API server stores a time: in whole seconds. */
export function timestamp(time: Date): string {
  return `${time.toISOString().slice(0, 19)}Z`;
}

import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { Election, type ElectionOptions } from "../../cluster/kube/lease.ts";
import { displayName, EVENT, type KubeObject, keyOf } from "../../cluster/kube/objects.ts";
import { messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import { changeNotices, eventAbout, healthNotice, type Notice } from "./events.ts";
import type { PassOptions } from "./f5epp.ts";
import { ControllerMetrics } from "./metrics.ts";
import { CONCURRENCY, WorkQueue } from "./queue.ts";
import type { Reconciler, ReconcilerContext } from "./reconciler.ts";
import type { NamespaceScope } from "./scope.ts";
import { ObjectWriter, type Task, type TaskResult } from "./task.ts";
import { WriteRateLimiter } from "./write-rate-limiter.ts";

/** Well inside a pod's default grace period, so that the Lease is still released if a request hangs. */
const STOP_TIMEOUT_MS = 10_000;

export interface ControllerOptions extends PassOptions {
  /** By the name of the controller. */
  reconcilers: Record<string, new (context: ReconcilerContext) => Reconciler>;
  namespaceScope: NamespaceScope;
  logger: Logger;
  /** Write only while holding this Lease. A standby keeps its caches warm. */
  election?: Pick<ElectionOptions, "lease" | "identity">;
}

/** Runs every reconciler's tasks from one queue, whose keys are `controller:namespace/name`. */
export class Controller {
  readonly metrics: ControllerMetrics;
  readonly #client: KubeClient;
  readonly #logger: Logger;
  readonly #reconcilers = new Map<string, Reconciler>();
  readonly #queue = new WorkQueue((key) => this.#work(key), CONCURRENCY);
  readonly #writeLimiter = new WriteRateLimiter();
  readonly #election: Election | undefined;
  readonly #stop = new AbortController();
  #warnedOfEvents = false;

  constructor(client: KubeClient, { reconcilers, election, ...options }: ControllerOptions) {
    this.#client = client;
    this.#logger = options.logger;
    const mayWrite = (): boolean => this.#mayWrite();
    for (const [name, ReconcilerClass] of Object.entries(reconcilers)) {
      const enqueue = (key: string): void => this.#queue.add(`${name}:${key}`);
      const context = { ...options, client, signal: this.#stop.signal, enqueue, mayWrite };
      this.#reconcilers.set(name, new ReconcilerClass(context));
    }
    const onChange = (leader: string | undefined): void => this.#follow(leader, election?.identity);
    this.#election = election && new Election(client, { ...election, logger: this.#logger, onChange });
    this.metrics = new ControllerMetrics({
      leading: mayWrite,
      queueDepth: () => this.#queue.depth,
      staleCaches: () => this.staleCaches,
      f5epps: () => this.#reconcilers.get("f5epp")?.caches.list(F5EPP_KIND) ?? [],
    });
  }

  /** The kinds that have not been listed yet, or whose watch is broken. */
  get staleCaches(): string[] {
    return [...this.#reconcilers.values()].flatMap(({ caches }) => caches.stale);
  }

  /** Throws if the first lists fail. From then on, every failure is retried. */
  async start(): Promise<void> {
    for (const reconciler of this.#reconcilers.values()) await reconciler.start();
    if (this.#stop.signal.aborted) return;
    if (this.#election) void this.#election.start();
    else this.#queue.start();
  }

  /** Lets the running passes finish before another controller is let in. */
  async stop(): Promise<void> {
    this.#stop.abort();
    await Promise.race([this.#queue.stop(), Bun.sleep(STOP_TIMEOUT_MS)]);
    await this.#election?.stop();
  }

  #mayWrite(): boolean {
    return !this.#stop.signal.aborted && (this.#election?.leading ?? true);
  }

  #follow(leader: string | undefined, self: string | undefined): void {
    if (this.#stop.signal.aborted) return;
    this.#logger.info({ leader }, leader === self ? "leading" : "standing by");
    if (leader === self) this.#queue.start();
    else this.#queue.pause();
  }

  async #work(queued: string): Promise<"done" | "retry"> {
    const waitMs = this.#writeLimiter.waitMs(queued, performance.now());
    if (waitMs > 0) {
      this.#queue.addAfter(queued, waitMs);
      return "done";
    }
    const [name = ""] = queued.split(":", 1);
    const reconciler = this.#reconcilers.get(name) as Reconciler;
    const tasks = reconciler.tasks(queued.slice(name.length + 1));
    let settled = tasks !== undefined;
    for (const task of tasks ?? []) {
      if (!this.#mayWrite()) return "retry";
      if (!task.subject.metadata.deletionTimestamp && !(await this.#run(task, reconciler, queued)))
        settled = false;
    }
    return settled ? "done" : "retry";
  }

  /** Says whether the task needs no retry. It never throws, so one bad object holds up no other. */
  async #run({ subject, run }: Task, { caches }: Reconciler, queued: string): Promise<boolean> {
    const about = { kind: subject.kind, object: keyOf(subject.metadata) };
    const writer = new ObjectWriter(this.#client, { onStored: (kind, object) => caches.wrote(kind, object) });
    const startedAt = performance.now();
    let outcome: TaskResult | undefined;
    let result: string;
    try {
      outcome = await run(writer);
      result = "skipped" in outcome ? "skipped" : outcome.health.level;
    } catch (error) {
      // A conflict only means that the cache is a moment behind.
      result = hasCode(error, 404, 409) ? "conflict" : "error";
      this.#logger[result === "error" ? "error" : "debug"](
        { ...about, error: messageOf(error) },
        "reconcile failed; retrying",
      );
    }
    this.metrics.passed(subject.kind, result, writer, performance.now() - startedAt);

    for (const { verb, object } of writer.changes)
      this.#logger.info({ ...about, child: displayName(object) }, verb);
    if (writer.changes.length > 0) this.#recordWrite(queued, about);
    const news = outcome && healthNotice(outcome);
    if (news)
      this.#logger[news.type === "Warning" ? "warn" : "info"](
        { ...about, detail: news.message },
        news.reason,
      );
    for (const notice of [...changeNotices(writer.changes), ...(news ? [news] : [])])
      await this.#record(subject, notice);

    if (!outcome) return false;
    if ("skipped" in outcome) {
      this.#logger.warn({ ...about, reason: outcome.skipped }, "left alone");
      return true;
    }
    if (outcome.againInMs !== undefined) this.#queue.addAfter(queued, outcome.againInMs);
    return !outcome.retry;
  }

  #recordWrite(queued: string, about: object): void {
    this.#writeLimiter.wrote(queued, performance.now());
    if (this.#writeLimiter.waitMs(queued, performance.now()) > 0)
      this.#logger.warn(about, "its children keep changing; slowing down. Look for another writer of them");
  }

  /** Records an Event, best effort: a failure is not retried, and a 403 is logged once. */
  async #record(subject: KubeObject, notice: Notice): Promise<void> {
    try {
      await this.#client.create(EVENT, eventAbout(subject, notice, new Date()));
    } catch (error) {
      if (!hasCode(error, 403) || this.#warnedOfEvents) return;
      this.#warnedOfEvents = true;
      this.#logger.warn({ error: error.message }, "cannot record Events");
    }
  }
}

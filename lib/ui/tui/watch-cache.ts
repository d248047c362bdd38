import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import type { KubeClient, ListScope, Ref } from "../../cluster/kube/client.ts";
import { Informer } from "../../cluster/kube/informer.ts";
import type { Kind, KubeObject } from "../../cluster/kube/objects.ts";
import { SILENT } from "../../core/log.ts";

/** How long a get or a refused list is cached. Shorter notices a change sooner, for more requests. */
const RETRY_MS = 30_000;
/** Delay before an outage is shown. It must exceed an informer's backoff, or a retry looks like one. */
const RELIST_MS = 15_000;

/** Stands in for a client: the first list of anything starts a watch, and later ones cost no request. */
export class WatchCache implements Pick<KubeClient, "list" | "find"> {
  readonly #client: KubeClient;
  readonly #closed = new AbortController();
  readonly #answers = new Map<string, Promise<unknown>>();
  readonly #onChange: (kind: Kind) => void;
  #pickers: Pick<Informer<KubeObject>, "outage"> | undefined;
  #listedAt = 0;

  constructor(client: KubeClient, onChange: (kind: Kind) => void) {
    this.#client = client;
    this.#onChange = onChange;
  }

  /** Why the F5EPPs are not being kept current. Where a watch is refused, the informer's lists will do. */
  get outage(): string | undefined {
    const { since = Date.now(), error } = this.#pickers?.outage ?? {};
    return Date.now() - Math.max(since, this.#listedAt) > RELIST_MS ? error : undefined;
  }

  async list<T extends KubeObject>(
    kind: Kind<T>,
    scope: ListScope,
    keep?: (item: T) => T,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const informer = await this.#cached([kind, scope], true, async () => {
      const isPickers = kind.kind === F5EPP_KIND.kind;
      const onUpdate = (): void => {
        if (isPickers) this.#listedAt = Date.now();
        this.#onChange(kind);
      };
      const started = new Informer(this.#client, kind, scope, { logger: SILENT, onUpdate, trim: keep });
      await started.sync();
      started.start(this.#closed.signal);
      if (isPickers) this.#pickers = started;
      return started;
    });
    return { items: informer.list(), resourceVersion: "" };
  }

  find<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined> {
    return this.#cached([kind, ref], false, () => this.#client.find(kind, ref));
  }

  close(): void {
    this.#closed.abort();
  }

  #cached<T>(request: unknown, keepForever: boolean, ask: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(request);
    const forget = (): void => void setTimeout(() => this.#answers.delete(key), RETRY_MS).unref();
    return this.#answers.getOrInsertComputed(key, () => {
      const answer = ask();
      answer.then(keepForever ? undefined : forget, forget);
      return answer;
    }) as Promise<T>;
  }
}

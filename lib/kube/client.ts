import { linesOf } from "../streams.ts";
import { VERSION } from "../version.ts";
import { ApiError, type ApiStatus, hasCode, unreachable } from "./errors.ts";
import type { Connection } from "./kubeconfig.ts";
import { type Kind, type KubeObject, type ObjectMeta, typeMeta } from "./objects.ts";

const PAGE_SIZE = 500;
const WATCH_SECONDS = 300;

export type Ref = Pick<ObjectMeta, "name" | "namespace">;

export interface Scope {
  /** Undefined means every namespace. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

export interface WriteOptions {
  dryRun?: boolean;
}

interface Request {
  method?: string;
  namespace?: string;
  subpath?: string[];
  query?: Record<string, string | undefined>;
  body?: object;
  signal?: AbortSignal;
}

/** The Kubernetes API as plain JSON. */
export class KubeClient {
  readonly #connection: Connection;
  readonly #manager: string;
  readonly #timeoutMs: number;

  /** A timeout of 0 is none. */
  constructor(connection: Connection, manager: string, timeoutMs: number) {
    this.#connection = connection;
    this.#manager = manager;
    this.#timeoutMs = timeoutMs;
  }

  get defaultNamespace(): string {
    return this.#connection.namespace;
  }

  get<T extends KubeObject>(kind: Kind<T>, { namespace, name }: Ref): Promise<T> {
    return this.#json(kind, { namespace, subpath: [name] });
  }

  /** Like `get`, but an object that does not exist is undefined. A kind that does not exist is still an error. */
  find<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined> {
    return this.get(kind, ref).catch((error) => {
      if (hasCode(error, 404) && !error.kindMissing) return undefined;
      throw error;
    });
  }

  async list<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, ...selectors }: Scope,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const items: T[] = [];
    for (let next: string | undefined; ; ) {
      const query = { ...selectors, limit: String(PAGE_SIZE), continue: next };
      const page: { items: T[]; metadata: { continue?: string; resourceVersion: string } } = await this.#json(
        kind,
        {
          namespace,
          query,
        },
      );
      // Items of the built-in kinds come without their apiVersion and kind.
      for (const item of page.items) items.push({ ...typeMeta(kind), ...item });
      next = page.metadata.continue;
      if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  create<T extends KubeObject>(kind: Kind<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const query = { ...this.#writeQuery(options), fieldValidation: "Strict" };
    return this.#json(kind, { method: "POST", namespace: object.metadata.namespace, query, body: object });
  }

  /** Server-side apply, taking back any field that another manager has changed. */
  apply<T extends KubeObject>(kind: Kind<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const { namespace, name } = object.metadata;
    const query = { ...this.#writeQuery(options), force: "true" };
    return this.#json(kind, { method: "PATCH", namespace, subpath: [name], query, body: object });
  }

  /** Fails with 409 if the object has changed since it was read. */
  replaceStatus<T extends KubeObject>(kind: Kind<T>, object: T): Promise<T> {
    const { namespace, name } = object.metadata;
    const query = this.#writeQuery({});
    return this.#json(kind, { method: "PUT", namespace, subpath: [name, "status"], query, body: object });
  }

  /** Deletes this very object, and not a later one of the same name. */
  async delete(kind: Kind, { metadata: { namespace, name, uid } }: KubeObject): Promise<void> {
    await this.#json(kind, {
      method: "DELETE",
      namespace,
      subpath: [name],
      body: { preconditions: { uid } },
    });
  }

  /** Changes since `resourceVersion`, until the server ends the watch after a few minutes. */
  async *watch<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, ...selectors }: Scope,
    resourceVersion: string,
    stop: AbortSignal,
  ): AsyncGenerator<WatchEvent<T>> {
    const timeoutSeconds = String(WATCH_SECONDS);
    const query = {
      ...selectors,
      watch: "true",
      allowWatchBookmarks: "true",
      resourceVersion,
      timeoutSeconds,
    };
    // A watch that outlives the server's own deadline is on a dead connection.
    const signal = AbortSignal.any([stop, AbortSignal.timeout((WATCH_SECONDS + 30) * 1000)]);
    const response = await this.#send(kind, { namespace, query, signal });

    for await (const line of linesOf(response)) {
      const event: WatchEvent<T> | { type: "ERROR"; object: ApiStatus } = JSON.parse(line);
      if (event.type === "ERROR") throw new ApiError(kind, event.object);
      yield event;
    }
  }

  #writeQuery({ dryRun }: WriteOptions): Request["query"] {
    return { fieldManager: this.#manager, dryRun: dryRun ? "All" : undefined };
  }

  async #json<T>(kind: Kind, request: Request): Promise<T> {
    const signal = this.#timeoutMs > 0 ? AbortSignal.timeout(this.#timeoutMs) : undefined;
    const response = await this.#send(kind, { ...request, signal });
    return (await response.json().catch((error) => {
      throw unreachable(this.#connection.server, error);
    })) as T;
  }

  async #send(kind: Kind, request: Request): Promise<Response> {
    const { method, body, signal } = request;
    const { server, credentials } = this.#connection;
    const { headers, tls } = await credentials();
    headers.set("user-agent", `${this.#manager}/${VERSION}`);
    headers.set("accept", "application/json");
    if (body)
      headers.set("content-type", method === "PATCH" ? "application/apply-patch+yaml" : "application/json");

    // Without `timeout: false`, Bun ends a watch that has been quiet for five minutes.
    const init = { method, headers, tls, signal, body: body && JSON.stringify(body), timeout: false };
    const response = await fetch(server + pathOf(kind, request), init).catch((error) => {
      throw unreachable(server, error);
    });
    if (response.ok) return response;
    const status = (await response.json().catch(() => ({}))) as Partial<ApiStatus>;
    throw new ApiError(kind, { ...status, code: response.status });
  }
}

function pathOf({ apiVersion, plural }: Kind, { namespace, subpath = [], query = {} }: Request): string {
  const root = apiVersion.includes("/") ? "apis" : "api";
  const segments = [...(namespace ? ["namespaces", namespace] : []), plural, ...subpath].map(
    encodeURIComponent,
  );
  const search = new URLSearchParams(
    Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]),
  );
  return `/${root}/${apiVersion}/${segments.join("/")}?${search}`;
}

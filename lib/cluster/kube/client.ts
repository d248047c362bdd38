import { CannotRun } from "../../core/failure.ts";
import { linesOf, readAtMost } from "../../core/streams.ts";
import { ApiError, type ApiStatus, hasCode, unreachable } from "./errors.ts";
import type { Connection } from "./kubeconfig.ts";
import { type Kind, type KubeObject, type ObjectMeta, POD, typeMeta } from "./objects.ts";
import { openTunnel, type Tunnel } from "./port-forward.ts";
import { type ApiRequest, send } from "./transport.ts";

const PAGE_SIZE = 250;
const WATCH_SECONDS = 300;
const MAX_TEXT_MIB = 16;

export type Ref = Pick<ObjectMeta, "name" | "namespace">;

export interface ListScope {
  /** Undefined means every namespace. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

export interface WriteOptions {
  dryRun?: boolean;
}

interface LogOptions {
  container?: string;
  tailLines?: number;
  /** The log of the container's previous run. */
  previous?: boolean;
  timestamps?: boolean;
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

  get contextName(): string {
    return this.#connection.context;
  }

  /** A copy of this client with a shorter timeout. */
  withTimeout(timeoutMs: number): KubeClient {
    return new KubeClient(this.#connection, this.#manager, Math.min(timeoutMs, this.#timeoutMs || timeoutMs));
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

  /** Whether the cluster serves an API, such as `apps/v1`. Any user may ask. */
  serves(apiVersion: string): Promise<boolean> {
    return this.#json({ apiVersion, kind: "APIResourceList", plural: "" }, {}).then(
      () => true,
      (error) => {
        // An aggregated API that is registered answers 503 while its server is down.
        if (hasCode(error, 403, 404, 503)) return hasCode(error, 503);
        throw error;
      },
    );
  }

  /** `keep` sees each page's items as they arrive, so what it drops is never all in memory. */
  async list<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, ...selectors }: ListScope,
    keep: (item: T) => T = (item) => item,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    type Page = { items: T[]; metadata: { continue?: string; resourceVersion: string } };
    const items: T[] = [];
    for (let next: string | undefined; ; ) {
      const query = { ...selectors, limit: String(PAGE_SIZE), continue: next };
      const page: Page = await this.#json(kind, { namespace, query });
      // Items of the built-in kinds come without their apiVersion and kind.
      for (const item of page.items) items.push(keep({ ...typeMeta(kind), ...item }));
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
  replace<T extends KubeObject>(kind: Kind<T>, object: T, ...subresource: string[]): Promise<T> {
    const { namespace, name } = object.metadata;
    const query = this.#writeQuery({});
    return this.#json(kind, {
      method: "PUT",
      namespace,
      subpath: [name, ...subresource],
      query,
      body: object,
    });
  }

  /** Fails with 409 if the object has changed since it was read. */
  replaceStatus<T extends KubeObject>(kind: Kind<T>, object: T): Promise<T> {
    // Without managedFields the server keeps its own, of which a cached object may hold only a part.
    return this.replace(
      kind,
      { ...object, metadata: { ...object.metadata, managedFields: undefined } },
      "status",
    );
  }

  /** Deletes this very object, and not a later one of the same name. */
  async delete(kind: Kind, { metadata: { namespace, name, uid } }: KubeObject): Promise<void> {
    const body = { preconditions: { uid } };
    await this.#json(kind, { method: "DELETE", namespace, subpath: [name], body });
  }

  /** Changes since `resourceVersion`, until the server ends the watch after a few minutes. */
  async *watch<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, ...selectors }: ListScope,
    resourceVersion: string,
    stop: AbortSignal,
    onOpen?: () => void,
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
    onOpen?.();

    for await (const line of linesOf(response)) {
      const event: WatchEvent<T> | { type: "ERROR"; object: ApiStatus } = JSON.parse(line);
      if (event.type === "ERROR") throw new ApiError(kind, event.object);
      yield event;
    }
  }

  /** A container's log so far, cut off after 16 MiB. */
  async logs({ namespace, name }: Ref, options: LogOptions = {}): Promise<string> {
    const settings = Object.entries({ ...options, limitBytes: MAX_TEXT_MIB << 20 });
    const query = Object.fromEntries(settings.map(([key, value]) => [key, value?.toString()]));
    const request = { namespace, subpath: [name, "log"], query, timeoutMs: this.#timeoutMs };
    return this.#finish((await this.#send(POD, request)).text());
  }

  /**
   * A GET to a port of a pod or a Service, through the API server. It returns what the pod answered,
   * whatever the status, and throws an ApiError if the API server refused or could not reach the pod.
   */
  async proxyGet(
    kind: Kind,
    { namespace, name }: Ref,
    port: number | string,
    path: string,
  ): Promise<{ status: number; body: string }> {
    const { pathname, searchParams } = new URL(path, "http://pod");
    const subpath = [`${name}:${port}`, "proxy", ...pathname.split("/").slice(1).map(decodeURIComponent)];
    const request = {
      namespace,
      subpath,
      query: Object.fromEntries(searchParams),
      timeoutMs: this.#timeoutMs,
    };
    const response = await send(this.#connection, kind, request);
    const body = (await this.#finish(readAtMost(response.body ?? [], MAX_TEXT_MIB << 20)))?.toString();
    if (body === undefined)
      throw new CannotRun(
        `${name} sent over ${MAX_TEXT_MIB} MiB for ${pathname}; check that port ${port} is right`,
      );
    const refusal = response.ok ? undefined : await statusIn(new Response(body));
    if (refusal?.kind === "Status") throw new ApiError(kind, { ...refusal, code: response.status });
    return { status: response.status, body };
  }

  /** Throws an ApiError if the pod is missing, or if forwarding is forbidden. */
  async portForward(pod: Ref, port: number): Promise<Tunnel> {
    // A WebSocket hides why it was refused. A plain request is checked first, and then turned down with 400.
    const subpath = [pod.name, "portforward"];
    await this.#json(POD, { namespace: pod.namespace, subpath }).catch((error) => {
      if (!hasCode(error, 400)) throw error;
    });
    return openTunnel(this.#connection, pod, port);
  }

  #writeQuery({ dryRun }: WriteOptions): ApiRequest["query"] {
    return { fieldManager: this.#manager, dryRun: dryRun ? "All" : undefined };
  }

  async #json<T>(kind: Kind, request: ApiRequest): Promise<T> {
    const response = await this.#send(kind, { ...request, timeoutMs: this.#timeoutMs });
    return this.#finish(response.json() as Promise<T>);
  }

  #finish<T>(reading: Promise<T>): Promise<T> {
    return reading.catch((error) => {
      throw unreachable(this.#connection.server, error);
    });
  }

  async #send(kind: Kind, request: ApiRequest): Promise<Response> {
    const response = await send(this.#connection, kind, request);
    if (response.ok) return response;
    throw new ApiError(kind, { ...(await statusIn(response)), code: response.status });
  }
}

function statusIn(response: Response): Promise<(Partial<ApiStatus> & { kind?: string }) | undefined> {
  return (response.json() as Promise<Partial<ApiStatus>>).catch(() => undefined);
}

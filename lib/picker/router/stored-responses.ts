// The Responses API keeps state: only the server that made a response can continue, read or cancel it.
import type { JsonObject } from "../../core/json.ts";
import { foldTo53Bits } from "../cache/block-keys.ts";
import type { PickRequest } from "../pick.ts";
import type { AskEngine } from "../pool/ask-engine.ts";
import { inService, type TrackedEndpoint } from "../pool/endpoint.ts";

type Headers = NonNullable<PickRequest["headers"]>;

/** Ids in each of two generations, at about 100 bytes each. An older one costs a search. */
const GENERATION_SIZE = 50_000;
/** Clients choose the ids, and each unknown one opens a connection to every endpoint. */
const MAX_OPEN_PROBES = 2048;
const SEARCH_MS = 2000;

/** An id has no dot and no escape, so it is safe in a path. */
const ID = /^[\w-]{1,256}$/;
const ABOUT_ONE =
  /^(?:(?:GET|DELETE) .*\/responses\/([^/]+)(?:\/input_items)?|POST .*\/responses\/([^/]+)\/cancel)$/;

/** Where a response is stored. `rank` computed it, and so has its prompt cached. */
export interface ResponseHolder {
  address: string;
  rank?: number;
}

function pathOf(headers: Headers): string | undefined {
  return headers[":path"]?.split("?", 1)[0];
}

/** The stored response that a request continues, reads or cancels. */
export function responseIdIn(headers: Headers, json: JsonObject | undefined): string | undefined {
  const path = pathOf(headers);
  const inPath = path?.includes("/responses/") ? ABOUT_ONE.exec(`${headers[":method"]} ${path}`) : undefined;
  const id = inPath?.[1] ?? inPath?.[2] ?? json?.previous_response_id;
  return typeof id === "string" && ID.test(id) ? id : undefined;
}

/** Storing is the API's default. Not every gateway passes the path on. */
export function mayBeStored(headers: Headers, json: JsonObject | undefined): boolean {
  if (!json || json.store === false) return false;
  return pathOf(headers)?.endsWith("/responses") ?? ("input" in json || "previous_response_id" in json);
}

/**
 * Remembers where recent responses were made, and asks the endpoints about any other. The search serves a
 * picker that has restarted, a gateway that shows it no response, and a response that is still streaming.
 */
export class StoredResponses {
  readonly #ask: AskEngine | undefined;
  #recent = new Map<number, ResponseHolder>();
  #older = new Map<number, ResponseHolder>();
  #openProbes = 0;

  constructor(ask: AskEngine | undefined) {
    this.#ask = ask;
  }

  remember(id: string, holder: ResponseHolder): void {
    if (this.#recent.size >= GENERATION_SIZE) [this.#older, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(keyOf(id), holder);
  }

  recall(id: string): ResponseHolder | undefined {
    const key = keyOf(id);
    return this.#recent.get(key) ?? this.#older.get(key);
  }

  /** Undefined if none of the endpoints has it, or there is no choice to make. */
  async search(
    id: string,
    endpoints: readonly TrackedEndpoint[],
    { authorization, "x-api-key": anthropicKey }: Headers,
  ): Promise<ResponseHolder | "busy" | undefined> {
    const ask = this.#ask;
    if (!ask || endpoints.length < 2) return undefined;
    if (this.#openProbes >= MAX_OPEN_PROBES) return "busy";
    const asked = inService(endpoints);
    const over = new AbortController();
    using _ = setTimeout(() => over.abort(), SEARCH_MS);
    const clientKey = /^Bearer ([!-~]+)$/i.exec(authorization ?? `Bearer ${anthropicKey ?? ""}`)?.[1];
    const request = { path: `/v1/responses/${id}`, clientKey, signal: over.signal };
    this.#openProbes += asked.length;
    const holder = await Promise.any(
      asked.map((endpoint) => ask(endpoint, request).then(() => ({ address: endpoint.address }))),
    ).catch(() => undefined);
    this.#openProbes -= asked.length;
    over.abort();
    if (holder) this.remember(id, holder);
    return holder;
  }
}

function keyOf(id: string): number {
  return foldTo53Bits(Bun.hash.wyhash(id));
}

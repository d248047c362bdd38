import { isObject, type JsonObject } from "../../../core/json.ts";
import { isRank } from "../../engines/load.ts";
import { type Decoded, hashOf, listOf, orMalformed, tierOf } from "../fields.ts";
import { unpack } from "../msgpack.ts";

export interface RouterEvent {
  /** In decimal. */
  workerId: string;
  rank: number;
  /** Counts up, for each worker and rank. */
  id: number;
  /** Changes when the worker restarts. The older generations have none. */
  publisher?: string;
  event: Decoded;
}

const OPENERS = Buffer.from("{[");
const utf8 = new TextDecoder();

/** Reads one NATS message of any generation: JSON or msgpack, bare or in an envelope, one event or a list. */
export function decodeRouterEvents(message: Uint8Array): RouterEvent[] | "malformed" {
  return orMalformed(() => {
    const outer = parse(message);
    const envelope = isObject(outer) && outer.payload !== undefined ? outer : undefined;
    const payload = envelope?.payload;
    const inner = envelope
      ? parse(payload instanceof Uint8Array ? payload : Uint8Array.from(listOf(payload)))
      : outer;
    const publisher = envelope && String(envelope.publisher_id);
    return (Array.isArray(inner) ? inner : [inner]).map((event) => routerEvent(objectOf(event), publisher));
  });
}

function parse(bytes: Uint8Array): unknown {
  if (!OPENERS.includes(bytes[0] ?? 0)) return unpack(bytes);
  // A double would round the hashes, so they are read again from their digits.
  return JSON.parse(utf8.decode(bytes), (_, value, context?: { source: string }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? BigInt(context?.source ?? value) : value,
  );
}

function objectOf(value: unknown): JsonObject {
  if (!isObject(value)) throw new TypeError("not an object");
  return value;
}

function routerEvent(
  { worker_id, storage_tier, event }: JsonObject,
  publisher: string | undefined,
): RouterEvent {
  const { event_id, dp_rank, data } = objectOf(event);
  const id = Number(event_id);
  const rank = dp_rank ?? 0;
  if (!isRank(rank) || !Number.isSafeInteger(id)) throw new TypeError("not an event");
  const workerId = BigInt.asUintN(64, BigInt(worker_id as bigint)).toString();
  return { workerId, rank, id, publisher, event: orMalformed(() => cacheEvent(data, storage_tier)) };
}

function cacheEvent(data: unknown, medium: unknown): Decoded {
  const tier = tierOf(medium);
  if (tier === "shared") return "medium";
  if (data === "cleared") return { type: "cleared" };
  const { stored, removed } = objectOf(data);
  if (removed) {
    return {
      type: "removed",
      handles: listOf(objectOf(removed).block_hashes).map(hashOf),
      tier,
      everyCopy: true,
    };
  }
  if (!stored) return "unknown-type";
  const { parent_hash: parent = null, blocks } = objectOf(stored);
  const list = listOf(blocks).map(objectOf);
  return {
    type: "stored",
    tier,
    parent: parent === null ? undefined : hashOf(parent),
    handles: list.map((block) => hashOf(block.block_hash)),
    contents: list.map((block) => hashOf(block.tokens_hash)),
  };
}

import { isObject, type JsonObject } from "../../../core/json.ts";
import { isRank } from "../../engines/load.ts";
import type { Stored } from "../events.ts";
import { type Decoded, hashOf, listOf, orMalformed, tierOf } from "../fields.ts";
import { unpack } from "../msgpack.ts";

/** The keys of the map encoding, in the order of the array encoding. */
const EVENT_FIELDS = {
  BlockStored: [
    "type",
    "block_hashes",
    "parent_block_hash",
    "token_ids",
    "block_size",
    "lora_id",
    "medium",
    "lora_name",
    "extra_keys",
    "group_idx",
    "kv_cache_spec_kind",
    "kv_cache_spec_sliding_window",
    "locality",
  ],
  BlockRemoved: ["type", "block_hashes", "medium", "group_idx", "locality"],
} as const;

/** Parent hashes that mean "none": nil, 0 from llm-d's simulator, and a constant from some SGLang builds. */
const NO_PARENT = new Set<unknown>([null, undefined, 0, 0n, -2039914840885289964n]);
/** Other kinds, such as sliding windows, skip blocks. */
const WHOLE_PREFIX_KINDS = new Set<unknown>(["full_attention", "mla_attention", "sink_full_attention"]);

/** Reads one vLLM or SGLang publisher's batches. */
export class BatchDecoder {
  /** A hybrid model repeats each event for each group of layers. Only a store says what kind a group is. */
  #group: unknown;

  decode(payload: Uint8Array): { rank?: number; events: Decoded[] } {
    const batch = orMalformed(() => {
      const [, events, rank] = listOf(unpack(payload));
      return {
        rank: isRank(rank) ? rank : undefined,
        events: listOf(events).flatMap((event) => orMalformed(() => this.#event(fieldsOf(event))) ?? []),
      };
    });
    return batch === "malformed" ? { events: [batch] } : batch;
  }

  /** Undefined for another group's copy of an event. */
  #event(fields: JsonObject): Decoded | undefined {
    const { type, group_idx: group, kv_cache_spec_kind: kind } = fields;
    if (type === "AllBlocksCleared") return { type: "cleared" };
    if (type !== "BlockStored" && type !== "BlockRemoved") return "unknown-type";
    if (kind && !WHOLE_PREFIX_KINDS.has(kind)) return undefined;
    if (typeof group === "number") {
      if (type === "BlockStored") this.#group ??= group;
      if (group !== this.#group) return undefined;
    }
    const tier = tierOf(fields.medium, fields.locality);
    if (tier === "shared") return "medium";
    const handles = listOf(fields.block_hashes).map(hashOf);
    if (type === "BlockRemoved") return { type: "removed", handles, tier };
    return {
      type: "stored",
      handles,
      tier,
      parent: NO_PARENT.has(fields.parent_block_hash) ? undefined : hashOf(fields.parent_block_hash),
      tokens: tokensOf(listOf(fields.token_ids ?? [])),
      blockSize: Number(fields.block_size),
      ...extrasOf(fields),
    };
  }
}

function fieldsOf(event: unknown): JsonObject {
  if (isObject(event)) return event;
  const values = listOf(event);
  const names = values[0] === "BlockStored" ? EVENT_FIELDS.BlockStored : EVENT_FIELDS.BlockRemoved;
  const fields: JsonObject = {};
  for (const [i, name] of names.entries()) fields[name] = values[i];
  return fields;
}

function tokensOf(ids: readonly unknown[]): Uint32Array {
  const tokens = new Uint32Array(ids.length);
  for (let i = 0; i < ids.length; i++) {
    const id = ids[i];
    // With EAGLE, SGLang pairs each token with the next.
    tokens[i] = typeof id === "number" ? id : Number(Array.isArray(id) ? id[0] : id);
  }
  return tokens;
}

/** vLLM lists what else went into each block's hash: the adapter's name, images, and in the first the salt. */
function extrasOf(fields: JsonObject): Pick<Stored, "lora" | "cacheSalt" | "opaqueFrom"> {
  const text = (value: unknown): string | undefined =>
    typeof value === "string" && value ? value : undefined;
  const lora = text(fields.lora_name) ?? (fields.lora_id ? `#${Number(fields.lora_id)}` : undefined);
  const extras = listOf(fields.extra_keys ?? []).map((keys) =>
    listOf(keys ?? []).filter((key) => key !== lora),
  );
  const salt = text(extras[0]?.at(-1));
  if (salt && NO_PARENT.has(fields.parent_block_hash)) extras[0]?.pop();
  const opaqueFrom = extras.findIndex((keys) => keys.length > 0);
  return {
    lora,
    cacheSalt: text(fields.cache_salt) ?? salt,
    opaqueFrom: opaqueFrom < 0 ? undefined : opaqueFrom,
  };
}

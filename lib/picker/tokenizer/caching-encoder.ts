import { ChunkCache } from "./chunk-cache.ts";
import type { Chunker } from "./chunker.ts";
import type { Affixes } from "./definition.ts";
import { countOf, type PackedIds, pack, unpackInto } from "./packed-ids.ts";
import type { Skipped } from "./skip.ts";

/** 32 MiB, or about 15 million ids. With half as many, Claude Code's sessions on 16 pods are tokenized twice as much. */
const CACHED_UNITS: number = 2 ** 24;
/** About a million tokens. Tokenizing takes several copies of a prompt, so a longer one is compared as text. */
const MAX_PROMPT_CHARS: number = 2 ** 22;
const MAX_CHUNK_CHARS: number = 2 ** 20;
/** Up to here, tokenizing on the spot costs less than a trip to the worker. */
const INLINE_CHARS = 8192;

/** The two ways to tokenize what the cache lacks. */
interface EncoderBackend {
  /** Tokenizes on this thread. Only the built-in BPE encoder can. */
  encodeNow: ((chunk: string) => Uint32Array) | undefined;
  encodeLater(chunks: string[]): Promise<Uint32Array[] | Skipped>;
}

/** Text to ids, tokenizing only the chunks that it has not seen. */
export class CachingEncoder {
  readonly #cache = new ChunkCache(CACHED_UNITS);

  constructor(
    private readonly chunker: Chunker,
    private readonly backend: EncoderBackend,
  ) {}

  /** Each text comes in pieces, and is tokenized by itself. Their ids are joined. */
  encode(
    texts: readonly (readonly string[])[],
    affixes?: Affixes,
  ): Uint32Array | Skipped | Promise<Uint32Array | Skipped> {
    if (lengthOf(texts.flat()) > MAX_PROMPT_CHARS) return { skipped: "too_long" };
    const cache = this.#cache;
    const { encodeNow, encodeLater } = this.backend;

    const chunks = texts
      .flatMap((text) => this.chunker.cut(text))
      .map((pieces) => {
        const key = cache.keyOf(pieces);
        return { pieces, key, ids: cache.get(key) };
      });
    const unseen = chunks.filter(({ ids }) => !ids);
    const unseenTexts = unseen.map(({ pieces }) => pieces.join(""));
    const complete = (answer: Uint32Array[] | Skipped): Uint32Array | Skipped => {
      if ("skipped" in answer) return answer;
      for (const [index, entry] of unseen.entries()) entry.ids = pack(answer[index] as Uint32Array);
      const whole = join(
        chunks.map(({ ids }) => ids as PackedIds),
        affixes,
      );
      for (const { key, ids } of unseen) cache.set(key, ids as PackedIds);
      return whole;
    };

    if (unseen.length === 0) return complete([]);
    if (encodeNow && lengthOf(unseenTexts) <= INLINE_CHARS) return complete(unseenTexts.map(encodeNow));
    if (unseenTexts.some(({ length }) => length > MAX_CHUNK_CHARS)) return { skipped: "too_long" };
    // Other requests write to the cache while this one waits.
    for (const entry of chunks) entry.ids = entry.ids?.slice();
    return encodeLater(unseenTexts).then(complete);
  }
}

function lengthOf(parts: readonly ArrayLike<unknown>[]): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

function join(chunks: readonly PackedIds[], affixes?: Affixes): Uint32Array {
  const { before = [], after = [] } = affixes ?? {};
  const count = chunks.reduce((sum, chunk) => sum + countOf(chunk), 0);
  const whole = new Uint32Array(before.length + count + after.length);
  whole.set(before);
  let at = before.length;
  for (const chunk of chunks) {
    unpackInto(whole, at, chunk);
    at += countOf(chunk);
  }
  whole.set(after, at);
  return whole;
}

// Cuts a large JSON body down to what routing needs, before it is parsed.

const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];

/** Read between two turns of the event loop. Smaller delays other requests less, and this one more. */
const SLICE_BYTES = 128 * 1024;
/** Reading this far byte by byte costs about as much as one native search. */
const NEAR_BYTES = 24;
/** From this length a string may be media, and a member is left out of an outline. */
export const LONG_BYTES = 4096;
const MEDIA_KEY = /^"(url|data|\w+_(url|data))"/;
const BASE64 = /^(data:[^,]*;base64,|[\w+/\\-]+$)/;
const [SAMPLES, SAMPLE_BYTES] = [32, 64];

export interface SkimLimits {
  /** Objects, lists, keys and strings. */
  structures: number;
  values: number;
  /** The most that is worth parsing. */
  bytes: number;
}

export type Skimmed =
  | { passed: "structures" | "values" }
  /** `outline` is only the top-level members, with `{}` for each long value. */
  | { json: Buffer; kept: "all" | "all but media" | "outline" };

/** Stands for a long string. It reads samples only, so its cost does not grow with the string. */
export function fingerprint(length: number, slice: (start: number, end: number) => string): string {
  const step = (length - SAMPLE_BYTES) / (SAMPLES - 1);
  const starts = Array.from({ length: SAMPLES }, (_, index) => Math.round(index * step));
  return `${length}:${Bun.hash(starts.map((start) => slice(start, start + SAMPLE_BYTES)).join(""))}`;
}

/**
 * The text need not be valid. Other requests are served while it is read. Undefined if `signal` aborts
 * meanwhile, because the text may then have been freed.
 */
export async function skim(
  json: Buffer,
  limits: SkimLimits,
  signal?: AbortSignal,
): Promise<Skimmed | undefined> {
  const skimmer = new Skimmer(json);
  while (skimmer.readSlice()) {
    if (skimmer.structures > limits.structures || skimmer.commas >= limits.values) break;
    await new Promise(setImmediate);
    if (signal?.aborted) return undefined;
  }
  if (skimmer.structures > limits.structures) return { passed: "structures" };
  if (skimmer.commas >= limits.values) return { passed: "values" };

  const { media, longValues } = skimmer;
  if (lengthWithout(json, media) <= limits.bytes)
    return { json: without(json, media), kept: media.length > 0 ? "all but media" : "all" };
  if (lengthWithout(json, longValues) > limits.bytes) return { passed: "structures" };
  return { json: without(json, longValues), kept: "outline" };
}

interface Cut {
  start: number;
  end: number;
  replacement: string;
}

class Skimmer {
  structures = 0;
  commas = 0;
  readonly media: Cut[] = [];
  readonly longValues: Cut[] = [];
  readonly #json: Buffer;
  #at = 0;
  #depth = 0;
  #isInString = false;
  /** Where the latest string, key and top-level value began. */
  #string = 0;
  #key = 0;
  #value = Number.POSITIVE_INFINITY;

  constructor(json: Buffer) {
    this.#json = json;
  }

  /** False at the end of the text. */
  readSlice(): boolean {
    const json = this.#json;
    const stop = Math.min(json.length, this.#at + SLICE_BYTES);
    const slice = json.subarray(0, stop);
    let at = this.#at;
    while (at < stop) {
      if (!this.#isInString) {
        this.#see(json[at], at++);
        continue;
      }
      at = skipText(slice, at);
      if (at < stop) this.#endString(at++);
    }
    this.#at = at;
    return at < json.length;
  }

  #see(byte: number | undefined, at: number): void {
    if (byte === QUOTE) {
      this.structures++;
      this.#isInString = true;
      this.#string = at;
    } else if (byte === COLON) {
      this.#key = this.#string;
      if (this.#depth === 1) this.#value = at + 1;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      this.structures++;
      this.#depth++;
    } else if (byte === COMMA || byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (this.#depth === 1) this.#endMember(at);
      if (byte === COMMA) this.commas++;
      else this.#depth--;
    }
  }

  #endMember(end: number): void {
    if (end - this.#value >= LONG_BYTES) this.longValues.push({ start: this.#value, end, replacement: "{}" });
    this.#value = Number.POSITIVE_INFINITY;
  }

  #endString(end: number): void {
    this.#isInString = false;
    const start = this.#string + 1;
    if (end - start < LONG_BYTES) return;
    const text = (from: number, to: number): string => this.#json.toString("latin1", from, to);
    if (!MEDIA_KEY.test(text(this.#key, this.#key + 32)) || !BASE64.test(text(start, start + 256))) return;
    const replacement = fingerprint(end - start, (from, to) => text(start + from, start + to));
    this.media.push({ start, end, replacement });
  }
}

/** Where the string's closing quote is, or else the first character that starts at or after the slice's end. */
function skipText(slice: Buffer, from: number): number {
  let at = from;
  while (at < slice.length) {
    const nearEnd = Math.min(slice.length, at + NEAR_BYTES);
    for (; at < nearEnd; at += slice[at] === BACKSLASH ? 2 : 1) if (slice[at] === QUOTE) return at;
    if (at >= slice.length) break;
    const quote = slice.indexOf(QUOTE, at);
    const end = quote < 0 ? slice.length : quote;
    let run = end;
    while (run > at && slice[run - 1] === BACKSLASH) run--;
    // An odd run of backslashes escapes what follows it.
    at = end + ((end - run) % 2);
  }
  return at;
}

function lengthWithout(json: Buffer, cuts: readonly Cut[]): number {
  return cuts.reduce((length, { start, end }) => length - (end - start), json.length);
}

function without(json: Buffer, cuts: readonly Cut[]): Buffer {
  if (cuts.length === 0) return json;
  const pieces = cuts.flatMap(({ start, replacement }, index) => [
    json.subarray(cuts[index - 1]?.end ?? 0, start),
    Buffer.from(replacement),
  ]);
  return Buffer.concat([...pieces, json.subarray(cuts.at(-1)?.end)]);
}

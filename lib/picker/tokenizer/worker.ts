// The thread that downloads and parses a tokenizer, and then tokenizes whatever would stall a pick.
import { messageOf } from "../../core/failure.ts";
import { BytePairEncoder } from "./bpe/encoder.ts";
import { type BytePairModel, toBytePairModel } from "./bpe/model.ts";
import type { ModelKind } from "./code-rendering.ts";
import { type AddedToken, type Affixes, type ChatSettings, define } from "./definition.ts";
import { readFiles, type TokenizerSource } from "./files.ts";
import { libraryEncoder } from "./library.ts";
import { LoadFailure, type LoadReason } from "./load-failure.ts";

export interface LoadedTokenizer {
  addedTokens: AddedToken[];
  affixes: Affixes;
  chat: ChatSettings;
  kind: ModelKind;
  /** For the fast path. Its tables are shared between the threads, not copied. */
  model: BytePairModel | undefined;
}

export type ToWorker = { load: TokenizerSource } | { job: number; chunks: string[] };

export type FromWorker =
  | { warning: string }
  | { loaded: LoadedTokenizer }
  | { failed: { reason: LoadReason; message: string; retryAfterMs: number } }
  /** The chunks' ids end to end, and where each chunk's stop. Absent if the tokenizer refused the text. */
  | { job: number; encoded?: { ids: Uint32Array; ends: number[] } };

/** Characters tokenized between yields. Fewer lets short jobs in sooner, at more overhead. */
const SLICE_CHARS = 16_384;
/** Characters tokenized between collections. This thread has its own heap, which the main thread's never reach. */
const COLLECT_CHARS = 2 ** 21;

declare const self: Worker;
let encode: (chunk: string) => Uint32Array | Promise<Uint32Array>;
let uncollectedChars = 0;

function send(message: FromWorker, transfer: ArrayBuffer[] = []): void {
  self.postMessage(message, transfer);
}

async function load(origin: TokenizerSource): Promise<LoadedTokenizer> {
  const { json, affixes, chat, kind } = define(await readFiles(origin, (warning) => send({ warning })));
  const model = toBytePairModel(json);
  encode = model ? new BytePairEncoder(model).encode : await libraryEncoder(json);
  return { addedTokens: json.added_tokens, affixes, chat, kind, model };
}

async function run(job: number, chunks: string[]): Promise<void> {
  const parts: Uint32Array[] = [];
  const ends: number[] = [];
  let sliceChars = 0;
  for (const chunk of chunks) {
    if (sliceChars > SLICE_CHARS) {
      await new Promise(setImmediate);
      sliceChars = 0;
    }
    sliceChars += chunk.length;
    const part = await encode(chunk);
    parts.push(part);
    ends.push((ends.at(-1) ?? 0) + part.length);
  }
  const ids = new Uint32Array(Bun.concatArrayBuffers(parts));
  send({ job, encoded: { ids, ends } }, [ids.buffer]);
  uncollectedChars += chunks.reduce((sum, { length }) => sum + length, 0);
  if (uncollectedChars < COLLECT_CHARS) return;
  uncollectedChars = 0;
  setImmediate(() => Bun.gc(true));
}

/** Only the file system's errors are not classified where they happen. */
function classify(error: unknown): LoadFailure {
  if (error instanceof LoadFailure) return error;
  if (error instanceof Error && "syscall" in error) {
    return new LoadFailure("bad_path", `${error.message}; let the picker's user read it`);
  }
  return new LoadFailure("crashed", `loading the tokenizer failed (${messageOf(error)}); please report this`);
}

self.onmessage = async ({ data }: MessageEvent<ToWorker>): Promise<void> => {
  if ("job" in data) return run(data.job, data.chunks).catch(() => send({ job: data.job }));
  try {
    send({ loaded: await load(data.load) });
    // The parsed file is many times the size of the tables, and an idle thread might never collect it.
    setImmediate(() => Bun.gc(true));
  } catch (error) {
    const { reason, message, retryAfterMs } = classify(error);
    send({ failed: { reason, message, retryAfterMs } });
  }
};

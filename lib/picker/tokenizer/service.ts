import { backoffMs } from "../../core/backoff.ts";
import { messageOf } from "../../core/failure.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { type Logger, SILENT } from "../../core/log.ts";
import type { ErrorInfo, TokenizerHealth } from "../report/report.ts";
import { BytePairEncoder } from "./bpe/encoder.ts";
import { CachingEncoder } from "./caching-encoder.ts";
import { ChatRenderer } from "./chat.ts";
import { Chunker } from "./chunker.ts";
import type { Affixes } from "./definition.ts";
import type { Env, TokenizerSource } from "./files.ts";
import type { LoadFailure } from "./load-failure.ts";
import { tokenizerInputOf } from "./requests.ts";
import type { Skipped, SkipReason } from "./skip.ts";
import { TokenizerThread } from "./thread.ts";
import type { LoadedTokenizer } from "./worker.ts";

const MAX_RETRY_MS = 30_000;
const MAX_NAME_CHARS = 253;

/** An F5EPP's `spec.tokenizer`. */
interface TokenizerSettings {
  name?: string | undefined;
  source?: "huggingface" | "local" | undefined;
  path?: string | undefined;
}

interface TokenizerOptions {
  logger?: Logger;
  /** The only source of the Hub's address, token and cache folder. */
  env: Env;
}

export interface Tokens {
  ids: Uint32Array;
  /** The prompt has images, audio or video. The engine expands those, so its ids part from these at the first. */
  hasMedia?: true;
}

type Encoded = Tokens | Skipped;

interface Ready {
  encoder: CachingEncoder;
  chat: ChatRenderer;
  affixes: Affixes;
}

/** A pool's tokenizer: loads it in the background, retries for as long as it takes, and says how it is doing. */
export class TokenizerService {
  readonly #pinned: boolean;
  readonly #logger: Logger;
  readonly #env: Env;
  readonly #skipped: Partial<Record<SkipReason, number>> = {};
  #name: string | undefined;
  #thread: TokenizerThread | undefined;
  #ready: Ready | undefined;
  #error: ErrorInfo | undefined;
  #retry: Timer | undefined;
  #isClosed = false;

  constructor({ name, source, path }: TokenizerSettings, { logger = SILENT, env }: TokenizerOptions) {
    const folder = source === "huggingface" ? undefined : path;
    this.#logger = logger;
    this.#env = { ...env };
    this.#name = name || folder || undefined;
    this.#pinned = this.#name !== undefined;
    if (folder) this.#load({ folder });
    else if (name) this.#load({ repository: name, env: this.#env });
  }

  /** Loads the model that the pool's metrics name. It is read only as a repository, never as a folder. */
  discovered(model: string): void {
    if (this.#pinned || this.#isClosed || model === "" || model === this.#name) return;
    this.#unload();
    this.#name = model;
    this.#load({ repository: model, env: this.#env });
  }

  /** The ids that the engine will make of a request's parsed body. It never waits for a load, and never throws. */
  encode(body: unknown, path = ""): Encoded | Promise<Encoded> {
    if (!isObject(body)) return this.#skip({ skipped: "no_prompt" });
    const prompt = tokenizerInputOf(body, path);
    if ("skipped" in prompt) return this.#skip(prompt);
    if ("ids" in prompt) return { ids: truncated(prompt.ids, body) };
    if (!this.#ready) return this.#skip({ skipped: "not_loaded" });

    const { encoder, chat, affixes } = this.#ready;
    const rendered = "chat" in prompt ? chat.render(prompt.chat) : { text: prompt.text, hasMedia: false };
    if ("skipped" in rendered) return this.#skip(rendered);
    const finish = (result: Uint32Array | Skipped): Encoded => {
      if (!(result instanceof Uint32Array)) return this.#skip(result);
      const ids = truncated(result, body);
      return rendered.hasMedia ? { ids, hasMedia: true } : { ids };
    };
    const result = encoder.encode(rendered.text, prompt.addsSpecialTokens ? affixes : undefined);
    return result instanceof Promise ? result.then(finish) : finish(result);
  }

  health(): TokenizerHealth {
    return {
      state: this.#state(),
      name: this.#name?.slice(0, MAX_NAME_CHARS),
      pinned: this.#pinned,
      hasChatTemplate: this.#ready?.chat.hasTemplate,
      trouble: this.#error,
      skipped: { ...this.#skipped },
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#unload();
  }

  #state(): TokenizerHealth["state"] {
    if (this.#isClosed) return "off";
    if (this.#name === undefined) return "waiting";
    if (this.#ready) return "ready";
    return this.#error ? "failed" : "loading";
  }

  #skip(skip: Skipped): Skipped {
    this.#skipped[skip.skipped] = (this.#skipped[skip.skipped] ?? 0) + 1;
    return skip;
  }

  #unload(): void {
    clearTimeout(this.#retry);
    this.#thread?.close();
    this.#ready = undefined;
    this.#error = undefined;
  }

  #load(origin: TokenizerSource, failures = 0): void {
    const tokenizer = this.health().name;
    const thread = new TokenizerThread(origin, {
      warn: (message) => this.#logger.warn({ tokenizer }, message),
      loaded: (loaded) => {
        this.#error = undefined;
        this.#ready = this.#prepare(loaded, thread);
        const fields = {
          tokenizer,
          fastPath: Boolean(loaded.model),
          hasChatTemplate: this.#ready.chat.hasTemplate,
        };
        this.#logger.info(fields, "tokenizer loaded");
      },
      failed: ({ reason, message, retryAfterMs }: LoadFailure) => {
        if (this.#error?.reason !== reason) {
          const fields = { tokenizer, reason, error: message };
          this.#logger.error(fields, "tokenizer did not load; prefix affinity uses bytes until it does");
        }
        this.#ready = undefined;
        this.#error = { reason, message };
        const waitMs = Math.max(retryAfterMs, backoffMs(failures + 2, MAX_RETRY_MS));
        this.#retry = setTimeout(() => this.#load(origin, failures + 1), waitMs);
      },
    });
    this.#thread = thread;
  }

  #prepare({ addedTokens, affixes, chat, model }: LoadedTokenizer, thread: TokenizerThread): Ready {
    const encoder = new CachingEncoder(new Chunker(addedTokens, model !== undefined), {
      encodeNow: model && new BytePairEncoder(model).encode,
      encodeLater: (chunks) => thread.encode(chunks),
    });
    try {
      return { encoder, affixes, chat: new ChatRenderer(chat) };
    } catch (error) {
      const cause = `the chat template cannot be read (${messageOf(error).slice(0, 200)})`;
      const message = `${cause}, so chats are routed by bytes; pin a copy of the tokenizer with a plainer template`;
      this.#error = { reason: "bad_chat_template", message };
      this.#logger.warn({ tokenizer: this.health().name, reason: this.#error.reason }, message);
      return { encoder, affixes, chat: new ChatRenderer({ ...chat, templates: {} }) };
    }
  }
}

/** vLLM keeps the end of a prompt that it is asked to truncate. */
function truncated(ids: Uint32Array, { truncate_prompt_tokens: limit }: JsonObject): Uint32Array {
  return typeof limit === "number" && limit >= 1 ? ids.subarray(-limit) : ids;
}

import type { EngineName } from "../../cluster/api/choices.ts";
import { DEFAULT_RENDER_TIMEOUT } from "../../cluster/api/tokenizer.ts";
import { backoffMs } from "../../core/backoff.ts";
import { parseDuration } from "../../core/duration.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { type Logger, SILENT } from "../../core/log.ts";
import type { ErrorInfo, TokenizerHealth } from "../report/report.ts";
import { apiOf, isEmbedding } from "./apis.ts";
import { refusalOfChat } from "./chat.ts";
import { completionPrompt } from "./completions.ts";
import type { Env, TokenizerSource } from "./files.ts";
import { snapshotAt } from "./hub-cache.ts";
import type { LoadFailure } from "./load-failure.ts";
import { LocalTokenizer } from "./local-tokenizer.ts";
import { type RenderingPod, RenderRoute } from "./render-route.ts";
import type { TokenizerSettings } from "./settings.ts";
import type { Skipped, SkipReason } from "./skip.ts";
import { TokenizerThread } from "./thread.ts";

const MAX_RETRY_MS = 30_000;
const MAX_NAME_CHARS = 253;

interface TokenizerOptions {
  logger?: Logger;
  /** The only source of the Hub's address, token and cache folder. */
  env: Env;
  engine?: EngineName;
  /** For a renderer: the pods in service, and their key. */
  pods?(): readonly RenderingPod[];
  apiKey?: string | undefined;
}

type Encoded = { ids: Uint32Array } | Skipped;

/**
 * A pool's tokenizer: loads it in the background, retries for as long as it takes, and says how it is doing.
 * With a renderer it loads nothing, and asks that.
 */
export class TokenizerService {
  readonly #settings: TokenizerSettings;
  readonly #engine: EngineName;
  readonly #route: RenderRoute | undefined;
  readonly #pinned: boolean;
  readonly #logger: Logger;
  readonly #env: Env;
  readonly #skipped: Partial<Record<SkipReason, number>> = {};
  #name: string | undefined;
  #thread: TokenizerThread | undefined;
  #ready: LocalTokenizer | undefined;
  #error: ErrorInfo | undefined;
  #retry: Timer | undefined;
  #isClosed = false;

  constructor(settings: TokenizerSettings, options: TokenizerOptions) {
    const { name, source, path, revision, renderer, renderTimeout = DEFAULT_RENDER_TIMEOUT } = settings;
    const { logger = SILENT, env, engine = "vllm", pods = () => [], apiKey } = options;
    const folder = source === "huggingface" ? undefined : path;
    this.#settings = settings;
    this.#engine = engine;
    this.#logger = logger;
    this.#env = { ...env };
    this.#name = name || folder || undefined;
    this.#pinned = this.#name !== undefined;
    if (renderer)
      this.#route = new RenderRoute({
        renderer,
        timeoutMs: parseDuration(renderTimeout),
        engine,
        pods,
        apiKey,
        logger,
      });
    else if (folder) this.#load({ folder });
    else if (name) this.#load({ repository: name, revision, env: this.#env });
  }

  /** Loads the model that the pool's metrics name. It is read only as a repository, never as a folder. */
  discovered(model: string): void {
    // An engine that runs offline names the model's folder in its cache.
    const { repository, commit } = snapshotAt(model) ?? { repository: model };
    if (this.#pinned || this.#isClosed || repository === "" || repository === this.#name) return;
    this.#unload();
    this.#name = repository;
    if (!this.#route) this.#load({ repository, revision: this.#settings.revision ?? commit, env: this.#env });
  }

  /** The ids that the engine will make of a request's parsed body. It never waits for a load, and never throws. */
  encode(body: unknown, path = ""): Encoded | Promise<Encoded> {
    if (!isObject(body)) return this.#skip({ skipped: "no_prompt" });
    const finish = (result: Uint32Array | Skipped): Encoded =>
      result instanceof Uint32Array ? { ids: this.#truncated(result, body, path) } : this.#skip(result);
    const result = this.#idsOf(body, path);
    return result instanceof Promise ? result.then(finish) : finish(result);
  }

  #idsOf(body: JsonObject, path: string): Uint32Array | Skipped | Promise<Uint32Array | Skipped> {
    const api = apiOf(body, path);
    if (api === "completions") {
      const prompt = completionPrompt(body);
      if (!("pieces" in prompt)) return "ids" in prompt ? prompt.ids : prompt;
      return this.#route?.encode(api, body) ?? this.#ready?.encode(prompt) ?? { skipped: "not_loaded" };
    }
    const chat = isEmbedding(path) ? { add_generation_prompt: false, ...body } : body;
    return (
      refusalOfChat(chat) ??
      this.#route?.encode(api, chat) ??
      this.#ready?.encodeChat(api, chat) ?? { skipped: "not_loaded" }
    );
  }

  /** Unless it is told otherwise, vLLM keeps the end of a prompt to go on from, and the start of one to embed. */
  #truncated(ids: Uint32Array, body: JsonObject, path: string): Uint32Array {
    const limit = body.truncate_prompt_tokens;
    if (this.#engine === "sglang" || typeof limit !== "number" || limit < 1) return ids;
    const side = body.truncation_side ?? (isEmbedding(path) ? "right" : "left");
    return side === "left" ? ids.subarray(-limit) : ids.subarray(0, limit);
  }

  health(): TokenizerHealth {
    return {
      state: this.#state(),
      name: this.#name?.slice(0, MAX_NAME_CHARS),
      pinned: this.#pinned,
      hasChatTemplate: this.#ready?.hasChatTemplate,
      trouble: this.#route?.trouble ?? this.#ready?.trouble ?? this.#error,
      skipped: { ...this.#skipped },
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#unload();
  }

  #state(): TokenizerHealth["state"] {
    if (this.#isClosed) return "off";
    if (this.#route) return "ready";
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
        this.#ready = new LocalTokenizer(loaded, thread, this.#engine, this.#settings);
        const { trouble, hasChatTemplate } = this.#ready;
        if (trouble) this.#logger.warn({ tokenizer, reason: trouble.reason }, trouble.message);
        this.#logger.info(
          { tokenizer, fastPath: Boolean(loaded.model), hasChatTemplate },
          "tokenizer loaded",
        );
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
}

import type { EngineName } from "../../cluster/api/choices.ts";
import { messageOf } from "../../core/failure.ts";
import type { JsonObject } from "../../core/json.ts";
import type { ErrorInfo } from "../report/report.ts";
import type { ChatApi } from "./apis.ts";
import { BytePairEncoder } from "./bpe/encoder.ts";
import { CachingEncoder } from "./caching-encoder.ts";
import { chatPrompt, frontendFor, templateAsGiven } from "./chat.ts";
import { compileChatTemplates } from "./chat-templates.ts";
import { Chunker } from "./chunker.ts";
import { isHarmony, whyRenderedByCode } from "./code-rendering.ts";
import type { Affixes } from "./definition.ts";
import type { Frontend, PromptText } from "./frontend.ts";
import type { TokenizerSettings } from "./settings.ts";
import type { Skipped } from "./skip.ts";
import type { TokenizerThread } from "./thread.ts";
import type { LoadedTokenizer } from "./worker.ts";

type Ids = Uint32Array | Skipped;

/** A loaded tokenizer and its chat templates, used as the engine uses them. */
export class LocalTokenizer {
  /** Why its chats are not tokenized, if it is something to tell the user. */
  readonly trouble: ErrorInfo | undefined;
  readonly #encoder: CachingEncoder;
  readonly #affixes: Affixes;
  readonly #frontend: Frontend | undefined;
  readonly #isHarmony: boolean;

  constructor(
    loaded: LoadedTokenizer,
    thread: TokenizerThread,
    engine: EngineName,
    settings: TokenizerSettings,
  ) {
    const { addedTokens, affixes, chat, kind, model } = loaded;
    this.#affixes = affixes;
    this.#isHarmony = isHarmony(kind);
    this.#encoder = new CachingEncoder(new Chunker(addedTokens, model !== undefined), {
      encodeNow: model && new BytePairEncoder(model).encode,
      encodeLater: (chunks) => thread.encode(chunks),
    });

    const why = whyRenderedByCode(engine, kind, settings.mode);
    if (why) {
      const cause = `the engine renders this model's chats by code (${why}), so they are routed by bytes`;
      this.trouble = {
        reason: "rendered_by_code",
        message: `${cause}; set spec.tokenizer.renderer or --renderer to ask the engine`,
      };
      return;
    }
    try {
      const { chatTemplate } = settings;
      const templates = compileChatTemplates(
        chatTemplate ? { ...chat, templates: { default: templateAsGiven(engine, chatTemplate) } } : chat,
      );
      this.#frontend = templates && frontendFor(engine, templates, settings);
    } catch (error) {
      const cause = `the chat template cannot be read (${messageOf(error).slice(0, 200)})`;
      const next = "set spec.tokenizer.renderer to ask the engine, or give a plainer template";
      this.trouble = {
        reason: "bad_chat_template",
        message: `${cause}, so chats are routed by bytes; ${next}`,
      };
    }
  }

  get hasChatTemplate(): boolean {
    return this.#frontend !== undefined;
  }

  encodeChat(api: ChatApi, body: JsonObject): Ids | Promise<Ids> {
    if (this.trouble?.reason === "rendered_by_code" || (this.#isHarmony && api === "responses"))
      return { skipped: "rendered_by_code" };
    if (!this.#frontend) return { skipped: "no_chat_template" };
    const prompt = chatPrompt(this.#frontend, api, body);
    return "skipped" in prompt ? prompt : this.encode(prompt);
  }

  encode({ pieces, continuation, addsSpecialTokens }: PromptText): Ids | Promise<Ids> {
    const texts = continuation ? [pieces, [continuation]] : [pieces];
    return this.#encoder.encode(texts, addsSpecialTokens ? this.#affixes : undefined);
  }
}

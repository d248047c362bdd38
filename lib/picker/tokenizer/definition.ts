// What a tokenizer's files say, put together as `transformers` does.
import { z } from "zod";
import { messageOf } from "../../core/failure.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { ModelKind } from "./code-rendering.ts";
import type { TokenizerFiles } from "./files.ts";
import { TOKENIZER_FILE } from "./hub.ts";
import { LoadFailure } from "./load-failure.ts";

const utf8 = new TextDecoder();
const addedToken = z.object({
  id: z.int().nonnegative(),
  content: z.string(),
  special: z.boolean().default(false),
  single_word: z.boolean().default(false),
  lstrip: z.boolean().default(false),
  rstrip: z.boolean().default(false),
  normalized: z.boolean().default(false),
});

const step = z.looseObject({ type: z.string() }).nullish();

const tokenizerJson = z.looseObject({
  added_tokens: z.array(addedToken).default([]),
  normalizer: step,
  pre_tokenizer: step,
  post_processor: step,
  // Not walked here: a vocabulary has hundreds of thousands of entries.
  model: z.custom<JsonObject>(isObject),
});

const templated = z.looseObject({
  chat_template: z
    .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
    .nullish(),
});

const tokenizerConfig = templated.extend({
  added_tokens_decoder: z.record(z.string().regex(/^\d+$/), addedToken.omit({ id: true })).default({}),
});

const markedSingle = z.object({
  single: z.array(z.object({ SpecialToken: z.object({ id: z.string() }).optional() })),
  special_tokens: z.record(z.string(), z.object({ ids: z.array(z.int()) })),
});
const markedPair = z.object({ cls: z.tuple([z.string(), z.int()]), sep: z.tuple([z.string(), z.int()]) });

export type AddedToken = z.output<typeof addedToken>;
export type TokenizerJson = z.output<typeof tokenizerJson>;

/** The ids that `add_special_tokens` puts around a text. */
export interface Affixes {
  before: number[];
  after: number[];
}

export interface ChatSettings {
  /** By name: `default`, and perhaps `tool_use`. */
  templates: Record<string, string>;
  /** `bos_token` and its kin, which templates read. */
  specialTokens: Record<string, string>;
}

export interface Definition {
  json: TokenizerJson;
  affixes: Affixes;
  chat: ChatSettings;
  kind: ModelKind;
}

export function define(files: TokenizerFiles): Definition {
  const json = parse(files, TOKENIZER_FILE, tokenizerJson);
  const config = parse(files, "tokenizer_config.json", tokenizerConfig);

  // Some repositories list tokens in the config alone.
  const known = new Set(json.added_tokens.map(({ content }) => content));
  for (const [id, token] of Object.entries(config.added_tokens_decoder)) {
    if (!known.has(token.content)) json.added_tokens.push({ ...token, id: Number(id) });
  }

  const specialTokens: Record<string, string> = {};
  for (const [name, token] of Object.entries({
    ...parse(files, "special_tokens_map.json", templated),
    ...config,
  })) {
    const content = isObject(token) ? token.content : token;
    if (name.endsWith("_token") && typeof content === "string") specialTokens[name] = content;
  }

  const inline = parse(files, "chat_template.json", templated).chat_template ?? config.chat_template ?? [];
  const named = typeof inline === "string" ? [{ name: "default", template: inline }] : inline;
  const templates = Object.fromEntries(named.map(({ name, template }) => [name, template]));
  const ownFiles = {
    default: files["chat_template.jinja"],
    tool_use: files["additional_chat_templates/tool_use.jinja"],
  };
  for (const [name, bytes] of Object.entries(ownFiles)) if (bytes) templates[name] = utf8.decode(bytes);

  const kind = {
    // Not parsed, because Python writes Infinity into some of these.
    architecture: /"architectures"\s*:\s*\[\s*"(\w{1,99})"/.exec(utf8.decode(files["config.json"]))?.[1],
    hasHarmonyTokens: known.has("<|channel|>") && known.has("<|constrain|>"),
    hasMistralFormat: files["params.json"] !== undefined && known.has("[INST]"),
  };
  return { json, affixes: affixesOf(json.post_processor), chat: { templates, specialTokens }, kind };
}

function affixesOf(processor: unknown): Affixes {
  if (!isObject(processor)) return { before: [], after: [] };
  if (Array.isArray(processor.processors)) {
    const layers = processor.processors.map(affixesOf);
    return {
      before: layers.toReversed().flatMap(({ before }) => before),
      after: layers.flatMap(({ after }) => after),
    };
  }
  const pair = markedPair.safeParse(processor).data;
  if (pair) return { before: [pair.cls[1]], after: [pair.sep[1]] };

  const { single = [], special_tokens = {} } = markedSingle.safeParse(processor).data ?? {};
  const ids = single.map(({ SpecialToken }) => (SpecialToken && special_tokens[SpecialToken.id]?.ids) ?? []);
  const textAt = single.findIndex(({ SpecialToken }) => !SpecialToken);
  return { before: ids.slice(0, textAt).flat(), after: ids.slice(textAt).flat() };
}

function parse<T>(files: TokenizerFiles, file: keyof TokenizerFiles, schema: z.ZodType<T>): T {
  const content = files[file] ? utf8.decode(files[file]) : "{}";
  if (content.startsWith("version https://git-lfs")) {
    throw new LoadFailure(
      "invalid_files",
      `${file} is a Git LFS pointer; run git lfs pull where it came from`,
    );
  }
  try {
    return schema.parse(JSON.parse(content));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    throw unusable(file, issue ? `${issue.path.join(".")}: ${issue.message}` : "it is not valid JSON");
  }
}

export function unusable(file: string, cause: unknown): LoadFailure {
  const next = "replace it with the model's own, or pin another tokenizer";
  return new LoadFailure(
    "invalid_files",
    `${file} cannot be used (${messageOf(cause).slice(0, 200)}); ${next}`,
  );
}

// The flags that change how an engine turns a chat into tokens.
import type { EngineName } from "../../cluster/api/choices.ts";
import type { RenderingSettings } from "../../cluster/api/tokenizer.ts";
import type { JsonObject } from "../../core/json.ts";
import { whyRenderedByCode } from "../../picker/tokenizer/code-rendering.ts";
import { snapshotAt } from "../../picker/tokenizer/hub-cache.ts";
import { atRunTime, type CommandLine } from "./command-line.ts";
import type { Program } from "./programs.ts";
import { type EngineSetting, mapSetting } from "./setting.ts";

const JINJA = /\{[{%]/;
/** The architectures that models' usual names stand for. */
const CODE_RENDERED_NAMES: [RegExp, string][] = [
  [/gpt-oss/, "GptOssForCausalLM"],
  [/deepseek-v3\.2/, "DeepseekV32ForCausalLM"],
  [/deepseek-v4/, "DeepseekV4ForCausalLM"],
  [/kimi-k3/, "KimiK3ForConditionalGeneration"],
];

/** The fields of `spec.tokenizer` that follow a flag, and what it means to leave each unset. */
export const RENDERING_DEFAULTS = {
  revision: "main",
  chatTemplate: "",
  chatTemplateKwargs: {},
  contentFormat: "auto",
  mode: "auto",
} satisfies RenderingSettings;

export type FollowedField = keyof typeof RENDERING_DEFAULTS;

export interface EngineRendering {
  /** Only those whose flag is given. */
  given: Partial<Record<FollowedField, EngineSetting<string | JsonObject>>>;
  /** Whether a flag that is not given is known to be unset. */
  isComplete: boolean;
  /** Flags that change prompts in ways that only the engine can follow. */
  unfollowed: string[];
  /** Whether its flags show that it serves a render route. */
  servesRendering: boolean;
}

export function readRendering(
  program: Program,
  line: CommandLine,
  model: string | undefined,
  readFile: (path: string) => string | undefined,
): EngineRendering {
  const commit = snapshotAt(model ?? "")?.commit;
  const kwargs = line.object("default-chat-template-kwargs");
  const template = line.text("chat-template", "custom-jinja-template");
  const mode = line.text("tokenizer-mode");
  const given = {
    revision:
      line.text("tokenizer-revision") ??
      line.text("revision") ??
      (commit && { value: commit, from: "the model's folder" }),
    chatTemplate: template && templateText(template, readFile),
    chatTemplateKwargs:
      kwargs && JSON.stringify(kwargs.value ?? {}).includes("\\u0000") ? atRunTime(kwargs.from) : kwargs,
    contentFormat: line.text("chat-template-content-format"),
    mode: mode && mapSetting(mode, (value) => value.toLowerCase()),
  };
  const unfollowed = [
    line.toggle("exclude-tools-when-tool-choice-none")?.value && "--exclude-tools-when-tool-choice-none",
    line.object("reasoning-effort-map") && "--reasoning-effort-map",
    line.text("hf-chat-template-name") && "--hf-chat-template-name",
    line.text("VLLM_USE_RUST_FRONTEND")?.value?.match(/^(1|auto)$/i) && "VLLM_USE_RUST_FRONTEND",
  ];
  return {
    given: Object.fromEntries(Object.entries(given).filter(([, setting]) => setting)),
    isComplete: line.otherwise(true, "").value === true,
    unfollowed: unfollowed.filter((flag) => typeof flag === "string"),
    servesRendering:
      program === "sglang" || (program === "vllm" && line.toggle("enable-scale-out")?.value === true),
  };
}

/** The flag takes a template's text, or its path. */
function templateText(
  flag: EngineSetting<string>,
  readFile: (path: string) => string | undefined,
): EngineSetting<string> {
  if (!flag.value || JINJA.test(flag.value)) return flag;
  const text = readFile(flag.value);
  if (text && JINJA.test(text)) return { value: text, from: `${flag.from}, in a ConfigMap` };
  return { from: `${flag.from} is ${flag.value}, which cannot be read from here` };
}

/** Why its chats seem to be rendered by code, as far as its flags and its model's name tell. */
export function codeRenderingOf({
  engine,
  model,
  rendering,
}: {
  engine: EngineName | "trtllm";
  model: EngineSetting<string>;
  rendering: EngineRendering;
}): string | undefined {
  if (engine === "trtllm") return undefined;
  const name = model.value?.toLowerCase() ?? "";
  const kind = {
    architecture: CODE_RENDERED_NAMES.find(([pattern]) => pattern.test(name))?.[1],
    hasHarmonyTokens: false,
    hasMistralFormat: /(^|\/|--)mistralai(\/|--)/.test(name),
  };
  const why = whyRenderedByCode(engine, kind, String(rendering.given.mode?.value ?? "auto"));
  return why && `the engine renders its chats by code, as ${why}`;
}

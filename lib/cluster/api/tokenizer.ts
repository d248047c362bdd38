import { z } from "zod";
import { duration, objectName, optionalObjectName } from "../../core/schema/fields.ts";
import { withRules } from "../../core/schema/rules.ts";

const HAS_NAME = "(has(self.name) && size(self.name) > 0)";
const HAS_PATH = "(has(self.path) && size(self.path) > 0)";

const hfTokenSecret = z.strictObject({
  name: objectName.describe("A Secret in this namespace. The pod starts even if it does not exist."),
  key: z
    .string()
    .max(253)
    .regex(/^[-._a-zA-Z0-9]+$/, "not a Secret key; use letters, digits, '-', '_' and '.'")
    .default("token")
    .describe("The key that holds the token."),
});

export const RENDER_ON_PODS = "pods";
export const DEFAULT_RENDER_TIMEOUT = "1s";
export const CONTENT_FORMATS = ["auto", "string", "openai"] as const;
/** Well above the longest published template, and well below what a ConfigMap holds. */
const MAX_TEMPLATE_CHARS = 262_144;

/** What decides a prompt's tokens, beside the tokenizer's name. epp.yaml has the same fields. */
export const rendering = z.strictObject({
  revision: z
    .string()
    .max(253)
    .regex(/^\w[-\w]*([./][-\w]+)*$/, "not a branch, tag or commit")
    .optional()
    .describe("The repository's branch, tag or commit, as the engine's --revision. Unset means main."),
  chatTemplate: z
    .string()
    .max(MAX_TEMPLATE_CHARS)
    .regex(/^$|[{][{%]/, "not a Jinja template; give the text of the engine's file, not its path")
    .optional()
    .describe("The text of the template that the engine is given with --chat-template."),
  chatTemplateKwargs: z
    .looseObject({})
    .optional()
    .describe("The template's default arguments, as the engine's --default-chat-template-kwargs."),
  contentFormat: z.enum(CONTENT_FORMATS).optional().describe("As vLLM's --chat-template-content-format."),
  mode: z
    .string()
    .max(63)
    .regex(/^[a-z0-9_]+$/, "not a tokenizer mode, such as auto, hf or mistral")
    .optional()
    .describe("As the engine's --tokenizer-mode. With any but auto, hf and slow, chats need a renderer."),
  renderer: z
    .string()
    .max(2048)
    .regex(
      /^(pods|https?:[/][/]([-.\w]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?([/][-./\w]*)?)$/,
      "use pods, or a URL of the form http://HOST:PORT",
    )
    .optional()
    .describe(
      "Asks an engine for each prompt's tokens, and loads no tokenizer: pods for the pool's own, or a URL.",
    ),
  renderTimeout: duration
    .optional()
    .describe(
      `How long a pick waits for the renderer before it goes by bytes. Unset means ${DEFAULT_RENDER_TIMEOUT}.`,
    ),
});

export type RenderingSettings = z.output<typeof rendering>;

export const tokenizer = withRules(
  z.strictObject({
    name: z
      .string()
      .max(253)
      .optional()
      .describe(
        "Pins the tokenizer, usually by Hugging Face repository. Unset, the engine's metrics name it.",
      ),
    source: z
      .enum(["huggingface", "local"])
      .optional()
      .describe("Download from the Hugging Face Hub, or read files that spec.podTemplate mounts."),
    path: z.string().max(1024).optional().describe("The folder in the picker's container, for source local."),
    cacheClaim: optionalObjectName.describe(
      "An existing PersistentVolumeClaim that keeps downloads across restarts. It is never created or changed.",
    ),
    hfTokenSecret: hfTokenSecret.optional().describe("The access token for a gated or private repository."),
    ...rendering.shape,
  }),
  [
    {
      cel: `!has(self.source) || ${HAS_NAME}`,
      holds: ({ source, name }) => !source || Boolean(name),
      field: "source",
      message: "needs tokenizer.name; set the name, or remove source",
    },
    {
      cel: `!${HAS_PATH} || ${HAS_NAME}`,
      holds: ({ path, name }) => !path || Boolean(name),
      field: "path",
      message: "needs tokenizer.name; set the name, or remove path",
    },
    {
      cel: `!has(self.source) || self.source != 'local' || ${HAS_PATH}`,
      holds: ({ source, path }) => source !== "local" || Boolean(path),
      field: "path",
      message: "required when source is local; name the folder that holds the tokenizer's files",
    },
  ],
);

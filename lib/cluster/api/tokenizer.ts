import { z } from "zod";
import { objectName, optionalObjectName } from "../../core/schema/fields.ts";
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

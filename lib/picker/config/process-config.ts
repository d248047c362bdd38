import { z } from "zod";
import { ENGINE_NAMES, MODES } from "../../cluster/api/choices.ts";
import { rendering } from "../../cluster/api/tokenizer.ts";
import { duration, port } from "../../core/schema/fields.ts";

export const PROCESS_CONFIG_FILE = "epp.yaml";

/** epp.yaml: the settings of the picker process, named as in the F5EPP's spec. */
export const processConfig = z.strictObject({
  version: z.literal(1).default(1),
  engine: z.enum(ENGINE_NAMES).default("vllm"),
  /** Shapes the generated pool.yaml. One that is supplied says for itself which profiles run. */
  mode: z.enum(MODES).default("aggregated"),
  blockSize: z.int().min(1).default(16),
  natsURL: z.string().optional(),
  tokenizer: z
    .strictObject({
      name: z.string().optional(),
      source: z.enum(["huggingface", "local"]).optional(),
      path: z.string().optional(),
      ...rendering.shape,
    })
    .refine(({ source, path }) => source !== "local" || path, {
      path: ["path"],
      error: "required for a local tokenizer",
    })
    .default({}),
  server: z
    .strictObject({
      /** Unset, each model server is scraped on the port that it serves on. */
      modelServerMetricsPort: port.optional(),
      refreshMetricsInterval: duration.default("50ms"),
    })
    .prefault({}),
});

export type ProcessConfig = z.output<typeof processConfig>;

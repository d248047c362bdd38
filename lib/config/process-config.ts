import { z } from "zod";
import { ENGINE_NAMES } from "../api/choices.ts";
import { duration, port } from "../schema/fields.ts";

export const PROCESS_CONFIG_FILE = "epp.yaml";

/** epp.yaml: the settings of the picker process, named as in the F5EPP's spec. */
export const processConfig = z.strictObject({
  version: z.literal(1).default(1),
  engine: z.enum(ENGINE_NAMES).default("vllm"),
  server: z
    .strictObject({
      /** Unset, each model server is scraped on the port that it serves on. */
      modelServerMetricsPort: port.optional(),
      refreshMetricsInterval: duration.default("50ms"),
    })
    .prefault({}),
});

export type ProcessConfig = z.output<typeof processConfig>;

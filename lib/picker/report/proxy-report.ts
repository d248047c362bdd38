// What a proxy says about itself, beyond what each of its pickers does.
import { z } from "zod";
import { pickerReport } from "./report.ts";

export const POOLS_PATH = "/api/v1/pools";

export const proxyReport = z.object({
  /** One for each base model, with all the names that lead to it. */
  pools: z.array(pickerReport.extend({ models: z.array(z.string()) })),
  /** Endpoints that have not said which models they serve. */
  unidentified: z.array(
    z.object({ name: z.string(), trouble: z.object({ reason: z.string(), message: z.string() }) }),
  ),
});

export type ProxyReport = z.output<typeof proxyReport>;

import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

export const metricsDataSource = definePlugin({
  type: "metrics-data-source",
  parameters: z.strictObject({
    scheme: z.enum(["http", "https"]).default("http"),
    path: z
      .string()
      .regex(/^\/[!-~]*$/, "not a path; start with / and use no spaces")
      .default("/metrics"),
    insecureSkipVerify: z.boolean().optional(),
    interval: z.string().optional(),
  }),
  create: ({ interval, ...scrape }) => ({
    settings: { scrape },
    note: interval && "interval is not used; server.refreshMetricsInterval sets it",
  }),
});

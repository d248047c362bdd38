import { z } from "zod";
import { suggest } from "../../../../core/schema/problem.ts";
import { ENGINES } from "../../../engines/engines.ts";
import { LLAMA_CPP, LLAMA_CPP_SERIES } from "../../../engines/llama-cpp.ts";
import type { LoadSeries } from "../../../engines/load.ts";
import { parseSeries, type SeriesSelector } from "../../../engines/metrics-page.ts";
import { definePlugin } from "../../plugin.ts";

export const ENGINE_LABEL = "inference.networking.k8s.io/engine-type";
export const ENGINE_LABELS: readonly string[] = [ENGINE_LABEL, "llm-d.ai/engine-type"];

const seriesSpec = z
  .string()
  .max(1024)
  .refine((text) => text === "" || seriesOf(text), 'not a series; use metric or metric{label="value"}')
  .optional();

const engineConfig = z.strictObject({
  name: z.string().min(1),
  queuedRequestsSpec: seriesSpec,
  runningRequestsSpec: seriesSpec,
  kvUsageSpec: seriesSpec,
  cacheInfoSpec: seriesSpec,
  loraSpec: seriesSpec,
});

type EngineConfig = z.output<typeof engineConfig>;

/** Says which series to read from each endpoint, by the engine that its label names. */
export const coreMetricsExtractor = definePlugin({
  type: "core-metrics-extractor",
  aliases: ["model-server-protocol-metrics"],
  parameters: z
    .strictObject({
      defaultEngine: z.string().optional(),
      engineLabelKey: z.string().optional(),
      engineConfigs: z.array(engineConfig).default([]),
    })
    .superRefine(({ defaultEngine, engineConfigs }, context) => {
      const names = [...seriesByEngine(engineConfigs).keys()];
      if (defaultEngine === undefined || names.includes(defaultEngine)) return;
      const message = `unknown engine; ${suggest(defaultEngine, names)}`;
      context.addIssue({ code: "custom", path: ["defaultEngine"], message });
    }),
  create({ defaultEngine, engineLabelKey, engineConfigs }, { engine }) {
    const engines = seriesByEngine(engineConfigs);
    const fallback = engines.get(defaultEngine ?? engine) as LoadSeries;
    const keys = engineLabelKey ? [engineLabelKey] : ENGINE_LABELS;
    return {
      seriesFor: ({ labels }) => engines.get(keys.map((key) => labels[key]).find(Boolean) ?? "") ?? fallback,
    };
  },
});

function seriesByEngine(configs: readonly EngineConfig[]): Map<string, LoadSeries> {
  const engines = new Map(Object.entries(ENGINES).map(([name, { series }]) => [name, series]));
  engines.set(LLAMA_CPP, LLAMA_CPP_SERIES);
  for (const config of configs) {
    const builtIn = engines.get(config.name);
    engines.set(config.name, {
      ...builtIn,
      // Where the cache's size is in gauges of its own, an empty spec turns those off too.
      ...(config.cacheInfoSpec === "" && { blockSize: [], blocks: [] }),
      lora: override(config.loraSpec, builtIn?.lora),
      waiting: override(config.queuedRequestsSpec, builtIn?.waiting),
      running: override(config.runningRequestsSpec, builtIn?.running),
      kvUsage: override(config.kvUsageSpec, builtIn?.kvUsage),
      cacheTokens: override(config.cacheInfoSpec, builtIn?.cacheTokens),
    });
  }
  return engines;
}

/** Upstream writes its label values without quotes. */
function seriesOf(spec: string): SeriesSelector | undefined {
  return parseSeries(spec) ?? parseSeries(spec.replace(/=\s*([^\s",{}]+)(?=\s*[,}])/g, '="$1"'));
}

/** An empty spec turns the figure off; an absent one keeps the built-in spellings. */
function override(
  spec: string | undefined,
  builtIn: readonly SeriesSelector[] = [],
): readonly SeriesSelector[] {
  if (spec === undefined) return builtIn;
  const series = seriesOf(spec);
  return series ? [series] : [];
}

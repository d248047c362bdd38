import { z } from "zod";
import { parseDuration } from "../../../../core/duration.ts";
import { duration, port } from "../../../../core/schema/fields.ts";
import { definePlugin } from "../../plugin.ts";
import { cachedShare } from "./prefix-cache.ts";

/** ZeroMQ's spelling of where to listen. */
const zmqAddress = z
  .string()
  .regex(/^tcp:\/\/.+:\d+$/, "not an address; use one such as tcp://*:5557")
  .transform((text) => {
    const host = text.slice("tcp://".length, text.lastIndexOf(":")).replace(/^\[|\]$/g, "");
    return { host: host === "*" ? undefined : host, port: Number(text.slice(text.lastIndexOf(":") + 1)) };
  })
  .refine((address) => port.safeParse(address.port).success, "the port must be from 1 to 65535");

// The rest of llm-d's parameters tune its own index and hashing, which have no counterpart here.
const tokenProcessor = z.looseObject({ blockSize: z.int().min(1).optional() }).optional();

/** llm-d's scorer: the same score as `prefix-cache-scorer`, and it turns on the tokenizer and ZeroMQ. */
export const precisePrefixCacheScorer = definePlugin({
  type: "precise-prefix-cache-scorer",
  parameters: z.strictObject({
    tokenProcessorConfig: tokenProcessor,
    indexerConfig: z
      .looseObject({
        tokenProcessorConfig: tokenProcessor,
        tokenizersPoolConfig: z.looseObject({ modelName: z.string().optional() }).optional(),
      })
      .optional(),
    kvEventsConfig: z
      .looseObject({
        zmqEndpoint: zmqAddress.optional(),
        topicFilter: z.string().optional(),
        discoverPods: z.boolean().optional(),
        podDiscoveryConfig: z.looseObject({ socketPort: port.optional() }).optional(),
      })
      .prefault({}),
    speculativeIndexing: z.boolean().default(false),
    speculativeTTL: duration.default("2s"),
  }),
  create({ tokenProcessorConfig, indexerConfig, kvEventsConfig, speculativeIndexing, speculativeTTL }) {
    const { zmqEndpoint, topicFilter, discoverPods, podDiscoveryConfig } = kvEventsConfig;
    const { blockSize } = tokenProcessorConfig ?? indexerConfig?.tokenProcessorConfig ?? {};
    const socketPort = podDiscoveryConfig?.socketPort;
    const name = indexerConfig?.tokenizersPoolConfig?.modelName;
    return {
      score: cachedShare,
      settings: {
        tokenizer: name ? { name } : {},
        index: {
          ...(blockSize && { blockSize }),
          maxPrefixBlocks: Infinity,
          speculativeMs: speculativeIndexing ? parseDuration(speculativeTTL) : 0,
        },
        zmq: {
          dial: discoverPods ?? !zmqEndpoint,
          ...(socketPort && { ports: [socketPort] }),
          ...(zmqEndpoint && { listen: zmqEndpoint }),
          ...(topicFilter && { topic: topicFilter }),
        },
      },
    };
  },
});

import { z } from "zod";
import { parseDuration } from "../../../../core/duration.ts";
import { duration, port } from "../../../../core/schema/fields.ts";
import { abstain, type CachedShare, definePlugin, type Plugin } from "../../plugin.ts";
import { exactShare } from "../../producers.ts";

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
const blockSize = z.int().min(1).optional();
const tokenProcessor = z.looseObject({ blockSize, blockSizeTokens: blockSize }).optional();

const parameters = z.strictObject({
  tokenProcessorConfig: tokenProcessor,
  indexerConfig: z
    .looseObject({
      tokenProcessorConfig: tokenProcessor,
      tokenizersPoolConfig: z.looseObject({ modelName: z.string().optional() }).optional(),
      kvCacheBackendConfigs: z.array(z.unknown()).optional(),
    })
    .prefault({}),
  kvEventsConfig: z
    .looseObject({
      zmqEndpoint: zmqAddress.optional(),
      topicFilter: z.string().optional(),
      discoverPods: z.boolean().optional(),
      podDiscoveryConfig: z
        .looseObject({ socketPort: port.optional(), replaySocketPort: port.optional() })
        .prefault({}),
    })
    .prefault({}),
  speculativeIndexing: z.boolean().default(false),
  speculativeTTL: duration.default("2s"),
});

/** Turns on the tokenizer and ZeroMQ. */
function eventsFrom(given: z.output<typeof parameters>, dialsByDefault: boolean): Plugin {
  const { tokenProcessorConfig, indexerConfig, kvEventsConfig, speculativeIndexing, speculativeTTL } = given;
  const { zmqEndpoint, topicFilter, discoverPods = dialsByDefault, podDiscoveryConfig } = kvEventsConfig;
  const { socketPort, replaySocketPort } = podDiscoveryConfig;
  const blocks = tokenProcessorConfig ?? indexerConfig.tokenProcessorConfig;
  const name = indexerConfig.tokenizersPoolConfig?.modelName;
  return {
    note: indexerConfig.kvCacheBackendConfigs && "the weights of kvCacheBackendConfigs are not used",
    settings: {
      tokenizer: name ? { name } : {},
      index: {
        blockSize: blocks?.blockSizeTokens ?? blocks?.blockSize,
        maxPrefixBlocks: Infinity,
        speculativeMs: speculativeIndexing ? parseDuration(speculativeTTL) : 0,
      },
      zmq: {
        dial: discoverPods,
        ports: socketPort ? [socketPort] : undefined,
        replayPort: replaySocketPort,
        listen: zmqEndpoint,
        topic: topicFilter || undefined,
      },
    },
  };
}

/** Engines cache only whole blocks, so the tokens after the last one do not count against a match. */
function wholeBlockShare(blockTokens: number): CachedShare {
  return (prefix, endpoint) => {
    const tokens = prefix.comparedTokens - (prefix.comparedTokens % blockTokens);
    return tokens > 0 ? Math.min(1, prefix.cachedTokens(endpoint) / tokens) : 0;
  };
}

export const precisePrefixCacheProducer = definePlugin({
  type: "precise-prefix-cache-producer",
  isProducer: true,
  parameters,
  create(given) {
    const plugin = eventsFrom(given, true);
    return { ...plugin, cachedShare: wholeBlockShare(plugin.settings?.index?.blockSize ?? 16) };
  },
});

/** llm-d's earlier plugin, which is both the producer and its scorer. */
export const precisePrefixCacheScorer = definePlugin({
  type: "precise-prefix-cache-scorer",
  parameters,
  create: (given) => ({
    ...eventsFrom(given, !given.kvEventsConfig.zmqEndpoint),
    score: ({ prefix }, endpoints) =>
      prefix ? endpoints.map((endpoint) => exactShare(prefix, endpoint)) : abstain("no-prompt"),
  }),
});

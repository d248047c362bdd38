import { ENGINE_NAMES, MODES } from "../../cluster/api/choices.ts";
import { rendering } from "../../cluster/api/tokenizer.ts";
import { Invalid } from "../../core/failure.ts";
import { SILENT } from "../../core/log.ts";
import { formatProblem, suggest } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import type { FeedSettings } from "../cache/event-feed.ts";
import type { IndexSettings } from "../cache/prefix-index.ts";
import { generatePoolConfig, type PoolShape } from "../config/generate.ts";
import { loadRouting, type RoutingConfig } from "../config/load.ts";
import type { PoolConfig } from "../config/pool-config.ts";
import { track } from "../pool/endpoint.ts";
import { guardScorer } from "./guard-scorer.ts";
import type { PickerOptions } from "./picker.ts";

interface ResolvedOptions extends PoolShape {
  routing: RoutingConfig;
  index: Partial<IndexSettings>;
  events: FeedSettings | undefined;
  tokenizer: PickerOptions["tokenizer"];
}

/** What the options and their pool.yaml come to. Anything wrong is thrown here, before a socket or timer exists. */
export function resolveOptions(options: PickerOptions): ResolvedOptions {
  const { engine = "vllm", mode = "aggregated", refreshMs = 50, natsURL, logger = SILENT } = options;
  if (!ENGINE_NAMES.includes(engine)) throw new Invalid(`unknown engine; ${suggest(engine, ENGINE_NAMES)}`);
  if (!MODES.includes(mode)) throw new Invalid(`unknown mode; ${suggest(mode, MODES)}`);
  if (!(refreshMs >= 1)) throw new Invalid("refreshMs must be at least 1");
  const shape = { engine, mode, refreshMs, blockSize: options.blockSize ?? 16, textOnly: !options.tokenizer };
  if (!(Number.isInteger(shape.blockSize) && shape.blockSize >= 1))
    throw new Invalid("blockSize must be a whole number of tokens");
  track(options.endpoints ?? [], []);

  const scorers = Object.fromEntries(
    Object.entries(options.scorers ?? {}).map(([name, score]) => [name, guardScorer(name, score, logger)]),
  );
  const config = options.config ?? withScorers(generatePoolConfig(shape), Object.keys(scorers));
  const loaded = loadRouting(config, { engine, scorers });
  if (!loaded.ok) throw new Invalid(loaded.problems.map(formatProblem).join("\n"));
  const routing = loaded.value;
  const { zmq, nats, index = {}, tokenizer } = routing.settings;

  let events: FeedSettings | undefined;
  if (nats && natsURL) events = { transport: "nats", url: natsURL, ...nats };
  else if (zmq) events = { transport: "zmq", ...zmq };

  const isSplit = routing.profiles.stages.some(({ stage }) => stage === "prefill");
  const unused: [applies: unknown, message: string][] = [
    [nats && !natsURL, "dynamo-wire has no natsURL, so it reads no cache events; set one"],
    [natsURL && !nats, "natsURL is not used; set the engine to dynamo, or add dynamo-wire to pool.yaml"],
    [
      zmq && events?.transport === "nats",
      "cache events come from NATS, so ZeroMQ is not read; keep one wire",
    ],
    [
      mode === "disaggregated" && !isSplit,
      "the mode is disaggregated, but pool.yaml picks no prefill endpoint; add a disagg-profile-handler with a decider",
    ],
    [
      config.flowControl && !routing.flowPolicy,
      "flowControl is not used, so no request waits; add flowControl to featureGates",
    ],
  ];
  for (const note of routing.notes) logger.info({}, formatProblem(note));
  for (const [applies, message] of unused) if (applies) logger.warn({}, message);

  const blockSize = index.blockSize ?? shape.blockSize;
  return {
    ...shape,
    mode: isSplit ? "disaggregated" : "aggregated",
    blockSize,
    routing,
    index: { ...inBlocksOf(blockSize, index), hashing: events?.transport === "nats" ? "dynamo" : "own" },
    events,
    // Events name blocks by their tokens, so they are no use without a tokenizer.
    tokenizer: tokenizerSettings(options.tokenizer, tokenizer ?? (events && {})),
  };
}

/** The options name the tokenizer if they can, and else the plugins do. Without either there is none. */
function tokenizerSettings(
  given: PickerOptions["tokenizer"],
  ofPlugins: { name?: string } | undefined,
): PickerOptions["tokenizer"] {
  const { name, source, path, ...rest } = given ?? {};
  const checked = validate(rendering, rest);
  if (!checked.ok)
    throw new Invalid(checked.problems.map((problem) => `tokenizer.${formatProblem(problem)}`).join("\n"));
  if (name || path || rest.renderer) return given;
  return ofPlugins && { ...rest, ...ofPlugins };
}

/** A plugin counts in its own `blockSizeTokens`, and the index in the engine's blocks, which SGLang makes one token long. */
function inBlocksOf(blockSize: number, index: ResolvedOptions["index"]): ResolvedOptions["index"] {
  const { textBlockTokens = blockSize, maxPrefixBlocks, blocksPerEndpoint } = index;
  const scale = Math.max(1, textBlockTokens / blockSize);
  return {
    ...index,
    blockSize,
    maxPrefixBlocks: maxPrefixBlocks && Math.ceil(scale * maxPrefixBlocks),
    blocksPerEndpoint: blocksPerEndpoint && Math.ceil(scale * blocksPerEndpoint),
  };
}

function withScorers(config: PoolConfig, names: readonly string[]): PoolConfig {
  return {
    ...config,
    plugins: [...config.plugins, ...names.map((type) => ({ type }))],
    schedulingProfiles: config.schedulingProfiles?.map(({ name, plugins = [] }) => ({
      name,
      plugins: [...plugins, ...names.map((pluginRef) => ({ pluginRef }))],
    })),
  };
}

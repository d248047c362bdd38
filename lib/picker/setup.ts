import { ENGINE_NAMES, MODES } from "../api/choices.ts";
import type { FeedSettings } from "../cache/event-feed.ts";
import type { IndexSettings } from "../cache/prefix-index.ts";
import { generatePoolConfig, type PoolShape } from "../config/generate.ts";
import { loadRouting, type Routing } from "../config/load.ts";
import type { PoolConfig } from "../config/pool-config.ts";
import { Invalid } from "../failure.ts";
import { formatProblem, suggest } from "../schema/problem.ts";
import type { PickerOptions } from "./contract.ts";
import { track } from "./endpoint.ts";

export interface Setup extends PoolShape {
  routing: Routing;
  index: Partial<IndexSettings>;
  events: FeedSettings | undefined;
  tokenizer: PickerOptions["tokenizer"];
}

/** What the options and their pool.yaml come to. Anything wrong is thrown here, before a socket or timer exists. */
export function settle(options: PickerOptions): Setup {
  const { engine = "vllm", mode = "aggregated", refreshMs = 50, scorers = {}, natsURL } = options;
  if (!ENGINE_NAMES.includes(engine)) throw new Invalid(`unknown engine; ${suggest(engine, ENGINE_NAMES)}`);
  if (!MODES.includes(mode)) throw new Invalid(`unknown mode; ${suggest(mode, MODES)}`);
  if (!(refreshMs >= 1)) throw new Invalid("refreshMs must be at least 1");
  const shape = { engine, mode, refreshMs, blockSize: options.blockSize ?? 16, textOnly: !options.tokenizer };
  if (!(Number.isInteger(shape.blockSize) && shape.blockSize >= 1))
    throw new Invalid("blockSize must be a whole number of tokens");
  track(options.endpoints ?? [], []);

  const config = options.config ?? withScorers(generatePoolConfig(shape), Object.keys(scorers));
  const loaded = loadRouting(config, { engine, scorers });
  if (!loaded.ok) throw new Invalid(loaded.problems.map(formatProblem).join("\n"));
  const { zmq, nats, index, tokenizer } = loaded.value.settings;

  let events: FeedSettings | undefined;
  if (nats && natsURL) events = { transport: "nats", url: natsURL, ...nats };
  else if (zmq) events = { transport: "zmq", ...zmq };
  else if (nats) options.logger?.warn({}, "dynamo-wire has no natsURL, so no cache events are read");

  const blockSize = index?.blockSize ?? shape.blockSize;
  const isPinned = options.tokenizer?.name || options.tokenizer?.path;
  return {
    ...shape,
    blockSize,
    routing: loaded.value,
    index: { ...index, blockSize, hashing: events?.transport === "nats" ? "dynamo" : "own" },
    events,
    // Events name blocks by their tokens, so they are no use without a tokenizer.
    tokenizer: isPinned ? options.tokenizer : (tokenizer ?? (events && {})),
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

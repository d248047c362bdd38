import type { PoolConfig } from "../../picker/config/pool-config.ts";
import { uncachedTokens } from "../../picker/scheduler/latency.ts";
import type { Endpoint, Score, ScoredRequest } from "../../picker/scheduler/plugin.ts";
import { fewestFirst } from "../../picker/scheduler/ranking.ts";
import { seeded } from "../simulator/text.ts";

/** A way of routing, as the picker's own scheduler runs it. */
export interface Policy {
  /** Without one, the picker's default. */
  config?: PoolConfig;
  scorers?: Record<string, Score>;
  /** Told of each pick. What it returns is called when the request ends. */
  sent?(blocks: Uint32Array, endpoint: Endpoint): () => void;
}

/** A policy may keep state, so each replay makes its own. */
export type CreatePolicy = () => Policy;

/** Gives every rival the engines' cache events, and counts a prompt as cached from the moment that it is sent. */
const EVENTS = {
  type: "precise-prefix-cache-producer",
  parameters: { speculativeIndexing: true, speculativeTTL: "1h" },
};

/** Ties fall at random, as the rivals' own do, and the same way in each run. */
function rival(plugins: readonly string[], scorers: Record<string, Score> = {}): Policy {
  const random = seeded("ties");
  const types = [...plugins, ...Object.keys(scorers)];
  const refs = [...types.map((pluginRef) => ({ pluginRef })), { pluginRef: "coin", weight: 1e-9 }];
  return {
    config: {
      apiVersion: "llm-d.ai/v1",
      plugins: [EVENTS, ...[...types, "coin"].map((type) => ({ type }))],
      schedulingProfiles: [{ name: "default", plugins: refs }],
    },
    scorers: { ...scorers, coin: (_, endpoints) => endpoints.map(random) },
  };
}

function leastCost(cost: (request: ScoredRequest, endpoint: Endpoint) => number): Policy {
  const score: Score = (request, endpoints) => fewestFirst(endpoints.map((each) => cost(request, each)));
  return rival([], { "least-cost": score });
}

function tokensToPrefill(request: ScoredRequest, endpoint: Endpoint): number {
  return endpoint.uncachedTokensInFlight + uncachedTokens(request, endpoint);
}

/** The blocks to prefill, plus the distinct blocks of the prompts in flight, both with this request's. */
function dynamo(): Policy {
  const active = new Map<Endpoint, Map<number, number>>();
  const blocksAt = (endpoint: Endpoint): Map<number, number> =>
    active.getOrInsertComputed(endpoint, () => new Map());
  const policy = leastCost((request, endpoint) => {
    const { textKeys = [], textBlockTokens = 1 } = request.prefix ?? {};
    const blocks = blocksAt(endpoint);
    let shared = 0;
    while (blocks.has(textKeys[shared] as number)) shared++;
    return tokensToPrefill(request, endpoint) / textBlockTokens + blocks.size + textKeys.length - shared;
  });
  return {
    ...policy,
    sent(ids, endpoint) {
      const blocks = blocksAt(endpoint);
      const count = (change: number): void => {
        for (const id of ids) {
          const users = (blocks.get(id) ?? 0) + change;
          if (users > 0) blocks.set(id, users);
          else blocks.delete(id);
        }
      };
      count(1);
      return () => count(-1);
    },
  };
}

export const POLICIES = {
  default: () => ({}),
  /** The plugins of its default guide, which are tested against its own picker. */
  "llm-d": () => rival(["prefix-cache-affinity-filter", "token-load-scorer"]),
  /** The tokens to prefill times the batch size, both with this request's. */
  lmetric: () => leastCost((request, each) => tokensToPrefill(request, each) * (each.inFlight + 1)),
  dynamo,
  "round-robin": () => ({ config: { plugins: [{ type: "max-score-picker" }] } }),
} satisfies Record<string, CreatePolicy>;

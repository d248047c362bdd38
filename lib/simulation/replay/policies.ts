import { percentile } from "../../core/percentile.ts";
import type { PoolConfig } from "../../picker/config/pool-config.ts";
import { uncachedTokens } from "../../picker/scheduler/latency.ts";
import type { Endpoint, Score, ScoredRequest } from "../../picker/scheduler/plugin.ts";
import { fewestFirst } from "../../picker/scheduler/ranking.ts";
import { prefillMs } from "../simulator/engine.ts";
import { seeded } from "../simulator/text.ts";
import type { PodModel } from "./engine-model.ts";
import type { PolicyName, ResponseView } from "./policy-names.ts";

/** A request that has been picked for. `blocks` are its prompt's. */
export interface SentRequest {
  blocks: Uint32Array;
  uncachedTokens: number;
}

/** What a router learns of a request when it reads the engine's own stream, as Dynamo's and LMetric's do. */
export interface RequestObserver {
  /** After each step that computes some of the prompt. 0 comes with the first token. */
  prefilled(tokensLeft: number): void;
  ended?(): void;
}

/** A way of routing, as the picker's own scheduler runs it. */
export interface Policy {
  /** Without one, the picker's default. */
  config?: PoolConfig;
  scorers?: Record<string, Score>;
  /** What its gateway shows it of a response. The default is `bodies`. */
  responses?: ResponseView;
  sent?(request: SentRequest, endpoint: Endpoint): RequestObserver;
}

/** A policy may keep state, so each replay makes its own. */
export type CreatePolicy = (fleet: readonly PodModel[]) => Policy;

/** The policy behind a gateway that shows it only this much. */
export function seeing(responses: ResponseView, create: CreatePolicy): CreatePolicy {
  return (fleet) => ({ ...create(fleet), responses });
}

type PluginSpec = PoolConfig["plugins"][number];

/** Ties fall at random, and the same way in each run. */
function rival(
  producers: readonly PluginSpec[],
  plugins: readonly PluginSpec[],
  scorers: Record<string, Score> = {},
): Policy {
  const random = seeded("ties");
  const all = [...plugins, ...Object.keys(scorers).map((type) => ({ type }))];
  const refs = [...all.map(({ type }) => ({ pluginRef: type })), { pluginRef: "coin", weight: 1e-9 }];
  return {
    config: {
      apiVersion: "llm-d.ai/v1",
      plugins: [...producers, ...all, { type: "coin" }],
      schedulingProfiles: [{ name: "default", plugins: refs }],
    },
    scorers: { ...scorers, coin: (_, endpoints) => endpoints.map(random) },
  };
}

/** The configuration of llm-d's optimized-baseline guide, which asks for the throughput to be calibrated. */
function llmD(fleet: readonly PodModel[]): Policy {
  const speeds = fleet.map((pod) => {
    const tokens = pod.prefillTokensPerStep;
    return (
      (1000 * tokens) / (pod.stepMs + pod.stepMsPerSequence + prefillMs({ ...pod, blockSize: 1 }, 0, tokens))
    );
  });
  // Its calibration takes the median time of prompts that are one step long.
  const peakPrefillThroughput = percentile(speeds, 50);
  return rival(
    [{ type: "approx-prefix-cache-producer" }, { type: "inflight-load-producer" }],
    [
      { type: "prefix-cache-affinity-filter", parameters: { peakPrefillThroughput } },
      { type: "token-load-scorer" },
    ],
  );
}

/** Dynamo and LMetric know a pod's cache from its events alone. */
function leastCost(cost: (request: ScoredRequest, endpoint: Endpoint) => number): Policy {
  const score: Score = (request, endpoints) => fewestFirst(endpoints.map((each) => cost(request, each)));
  const events = { type: "precise-prefix-cache-producer", parameters: { speculativeIndexing: false } };
  return rival([events], [], { "least-cost": score });
}

/** The prompt tokens that each pod has yet to compute. */
class PrefillBacklog {
  readonly #tokens = new Map<Endpoint, number>();

  with(request: ScoredRequest, endpoint: Endpoint): number {
    return (this.#tokens.get(endpoint) ?? 0) + uncachedTokens(request, endpoint);
  }

  /** Returns a function that corrects the request's share. */
  add(tokens: number, endpoint: Endpoint): (tokensLeft: number) => void {
    let counted = 0;
    const set = (tokensLeft: number): void => {
      this.#tokens.set(endpoint, (this.#tokens.get(endpoint) ?? 0) + tokensLeft - counted);
      counted = tokensLeft;
    };
    set(tokens);
    return set;
  }
}

/** `lmetric-q` of blitz-router: the tokens to prefill times the batch size. Its engines report after each step. */
function lmetric(): Policy {
  const backlog = new PrefillBacklog();
  return {
    ...leastCost((request, endpoint) => backlog.with(request, endpoint) * (endpoint.inFlight + 1)),
    sent: ({ uncachedTokens }, endpoint) => ({ prefilled: backlog.add(uncachedTokens, endpoint) }),
  };
}

/**
 * Dynamo 1.6's KV router: the blocks to prefill, plus the distinct blocks of the prompts in flight, both with
 * this request's. A prompt counts in full until its first token.
 */
function dynamo(): Policy {
  const backlog = new PrefillBacklog();
  const active = new Map<Endpoint, Map<number, number>>();
  const blocksAt = (endpoint: Endpoint): Map<number, number> =>
    active.getOrInsertComputed(endpoint, () => new Map());
  const policy = leastCost((request, endpoint) => {
    const { textKeys = [], textBlockTokens = 1 } = request.prefix ?? {};
    const blocks = blocksAt(endpoint);
    let shared = 0;
    while (blocks.has(textKeys[shared] as number)) shared++;
    return backlog.with(request, endpoint) / textBlockTokens + blocks.size + textKeys.length - shared;
  });
  return {
    ...policy,
    sent(request, endpoint) {
      const blocks = blocksAt(endpoint);
      const count = (change: number): void => {
        for (const id of request.blocks) {
          const users = (blocks.get(id) ?? 0) + change;
          if (users > 0) blocks.set(id, users);
          else blocks.delete(id);
        }
      };
      count(1);
      const setBacklog = backlog.add(request.uncachedTokens, endpoint);
      return { prefilled: (tokensLeft) => tokensLeft === 0 && setBacklog(0), ended: () => count(-1) };
    },
  };
}

export const POLICIES = {
  default: () => ({}),
  "llm-d": llmD,
  lmetric,
  dynamo,
  "round-robin": () => ({ config: { plugins: [{ type: "max-score-picker" }] } }),
} satisfies Record<PolicyName, CreatePolicy>;

// What a picker says about itself on its read-only API. It never holds prompt text or a secret value.
// Unknown fields are dropped, not refused, so an older reader still understands a newer picker.
import { z } from "zod";

export const API_PATHS = {
  state: "/api/v1/state",
  /** Newest first. `?limit=N` bounds the list, and `/ID` names one request. */
  decisions: "/api/v1/decisions",
} as const;

/** How many of its latest decisions a picker remembers. */
export const DECISIONS_KEPT = 1000;

const counts = z.record(z.string(), z.number());

/** Why something is not working: a stable word for programs, and a sentence for people. */
const trouble = z.object({ reason: z.string(), message: z.string() });

/** What prefix affinity rests on, best first. */
export const PREFIX_LEVELS = ["events", "tokens", "bytes"] as const;

const tokenizerHealth = z.object({
  /** `waiting` is for the engine's metrics to name a model. */
  state: z.enum(["off", "waiting", "loading", "ready", "failed"]),
  name: z.string().optional(),
  pinned: z.boolean(),
  hasChatTemplate: z.boolean().optional(),
  trouble: trouble.optional(),
  /** Requests that were not tokenized, by reason. */
  skipped: counts,
});

const eventsHealth = z.object({
  /** `connected` has a link and no event yet. */
  state: z.enum(["off", "connecting", "connected", "receiving"]),
  trouble: trouble.optional(),
  /** The size of an endpoint's blocks, as its events show it. The picker uses it in place of the configured one. */
  blockSize: z.number().optional(),
  /** Since the latest event. */
  ageMs: z.number().optional(),
  received: z.number(),
  /** By reason. */
  dropped: counts,
});

/** Prompt tokens routed, and how many of them the chosen endpoint was believed to hold. */
const hits = z.object({ promptTokens: z.number(), cachedTokens: z.number() });

/** Why the picker keeps requests away from an endpoint. */
const ejection = trouble.extend({ ageMs: z.number() });

/** What came back from an endpoint. Rates and times are over its recent requests, and absent when not known. */
const responses = z.object({
  total: z.number(),
  /** By reason. */
  errors: counts,
  /** The share that it failed, and the share that it answered with a 4xx. */
  errorRate: z.number().optional(),
  rejectionRate: z.number().optional(),
  ttftMs: z.number().optional(),
  interTokenMs: z.number().optional(),
});

/** The picker's recent predictions for an endpoint, beside what its engine reported. */
const audit = z.object({
  predictedHitRate: z.number().optional(),
  actualHitRate: z.number().optional(),
  /** The share of tokenized prompts for which the engine counted another number of tokens. */
  miscountRate: z.number().optional(),
  trouble: trouble.optional(),
});

/** What the picker has learned of an engine's speed. */
const speed = z.object({
  measurements: z.number(),
  /** At the start of a prompt. */
  prefillTokensPerSecond: z.number(),
  /** With one short request in the batch. */
  stepMs: z.number(),
  /** How many times as long it takes over the same work as the median pod of its role and model. */
  slowness: z.number().optional(),
});

const endpointReport = z.object({
  name: z.string(),
  address: z.string(),
  /** The pod's prefill or decode label, if it has one. */
  role: z.string().optional(),
  picks: z.number(),
  /** Of the pool's recent picks, from 0 to 1. */
  share: z.number(),
  inFlight: z.number(),
  hits,
  /** What the engine's metrics say. A figure is absent when it is not known. */
  waiting: z.number().optional(),
  running: z.number().optional(),
  kvUsage: z.number().optional(),
  model: z.string().optional(),
  blockSize: z.number().optional(),
  /** The data-parallel ranks behind its port, if the picker chooses among them. */
  ranks: z.array(z.number()).optional(),
  adapters: z.array(z.string()).optional(),
  /** Absent until it has been measured. */
  speed: speed.optional(),
  scrape: z.object({ ageMs: z.number().optional(), trouble: trouble.optional() }),
  events: eventsHealth,
  indexedBlocks: z.number(),
  /** These four are absent from an older picker's report. */
  responses: responses.optional(),
  audit: audit.optional(),
  ejections: z.number().optional(),
  /** Models that its peers serve and it has lately answered with 404, although it does not say what it serves. */
  missingModels: z.array(z.string()).optional(),
  ejection: ejection.optional(),
});

/** Counts run from the picker's start: take two reports for a rate. */
export const pickerReport = z.object({
  version: z.string(),
  uptimeMs: z.number(),
  /** A standby hands its streams to the leader, so it counts few requests. */
  role: z.enum(["active", "standby"]),
  pool: z.string(),
  engine: z.string(),
  mode: z.string(),
  blockSize: z.number(),
  requests: z.object({
    routed: z.number(),
    inFlight: z.number(),
    queued: z.number(),
    /** Turned away because the pool was saturated or the queue was full. They are in `refused` too. */
    shed: z.number(),
    /** By error code. */
    refused: counts,
  }),
  /** 1 or more is saturated. */
  saturation: z.number(),
  prefix: hits.extend({
    /** Of the latest request that had a prompt. */
    level: z.enum(PREFIX_LEVELS).optional(),
    requestsByLevel: counts,
  }),
  tokenizer: tokenizerHealth,
  /** All endpoints together, with any error of the transport itself. */
  events: eventsHealth.extend({ transport: z.enum(["zmq", "nats"]).optional() }),
  scorers: z.array(
    z.object({ profile: z.string(), name: z.string(), weight: z.number(), abstained: counts }),
  ),
  endpoints: z.array(endpointReport),
});

const vote = z.object({
  scorer: z.string(),
  weight: z.number(),
  scores: z.array(z.number()).optional(),
  abstained: z.string().optional(),
});

/** One profile's choice. `names`, `totals` and each vote's `scores` are in the order of `candidates`. */
const profileRun = z.object({
  profile: z.string(),
  winner: z.string(),
  candidates: z.array(z.string()),
  names: z.array(z.string()),
  totals: z.array(z.number()),
  votes: z.array(vote),
  excluded: z.array(z.object({ address: z.string(), filter: z.string() })),
});

/** What became of a routed request. */
const outcome = z.object({
  /** `ok`, `cancelled`, `unobserved`, or the reason for an error. */
  result: z.string(),
  status: z.number().optional(),
  durationMs: z.number(),
  ttftMs: z.number().optional(),
  /** By the engine's count. */
  promptTokens: z.number().optional(),
  cachedTokens: z.number().optional(),
  outputTokens: z.number().optional(),
  servedBy: z.string().optional(),
});

export const decisionReport = z.object({
  /** The request's `x-request-id`, or one that the picker made up. */
  id: z.string(),
  time: z.string(),
  model: z.string(),
  targetModel: z.string(),
  /** The data-parallel rank that it was sent to, behind its destination's port. */
  rank: z.number().optional(),
  priority: z.number(),
  prefix: hits.extend({ level: z.enum(PREFIX_LEVELS) }).optional(),
  /** The first chose the destination; a second chose the prefill endpoint. Empty for a refusal. */
  runs: z.array(profileRun),
  refused: z.object({ status: z.number(), code: z.string(), message: z.string() }).optional(),
  /** Absent while the request is in flight. */
  outcome: outcome.optional(),
});

export const decisionList = z.object({ decisions: z.array(decisionReport) });

export type ErrorInfo = z.output<typeof trouble>;
export type PrefixLevel = (typeof PREFIX_LEVELS)[number];
export type TokenizerHealth = z.output<typeof tokenizerHealth>;
export type EventsHealth = z.output<typeof eventsHealth>;
export type EndpointReport = z.output<typeof endpointReport>;
export type OutcomeReport = z.output<typeof outcome>;
export type PickerReport = z.output<typeof pickerReport>;
export type DecisionReport = z.output<typeof decisionReport>;

import { z } from "zod";
import { parseDuration } from "../../core/duration.ts";
import { parseQuantity } from "../../core/quantity.ts";
import { type Path, under } from "../../core/schema/problem.ts";
import { anyObject } from "../../core/schema/rules.ts";
import { validate } from "../../core/schema/validate.ts";
import type { BandPolicy, FlowPolicy } from "../admission/flow-control.ts";
import type { PluginWith } from "../scheduler/plugin.ts";
import type { PluginSet } from "./plugin-set.ts";
import { hasFlowControl, isLlmD, type PoolConfig } from "./pool-config.ts";

const LLM_D_DEFAULTS = { ttlMs: 60_000, bandRequests: 5000 };

/** 0 sets no limit. */
const limit = z
  .unknown()
  .transform(parseQuantity)
  .refine(Number.isFinite, "not a quantity; use one such as 1000, 500M or 1Gi")
  .default(0);

const band = z.strictObject({
  priority: z.int().default(0),
  maxBytes: limit,
  maxRequests: limit,
  fairnessPolicyRef: z.string().optional(),
  orderingPolicyRef: z.string().optional(),
});

const ttl = z
  .string()
  .transform(parseDuration)
  .refine((ms) => ms <= parseDuration("24h"), "use a duration up to 24h, such as 30s, or 0s for no limit")
  .optional();

const flowControl = z.strictObject({
  maxBytes: limit,
  maxRequests: limit,
  defaultRequestTTL: ttl,
  noEndpointRequestTTL: ttl,
  defaultPriorityBand: band.prefault({}),
  defaultNegativePriorityBand: band.optional(),
  priorityBands: z.array(band).default([]),
  usageLimitPolicyPluginRef: z.string().optional(),
  saturationDetector: anyObject.optional(),
  enableEviction: z.boolean().optional(),
});

/** Undefined while the feature gate is off. The block is checked either way. */
export function loadFlowPolicy(config: PoolConfig, plugins: PluginSet): FlowPolicy | undefined {
  const checked = validate(flowControl, config.flowControl ?? {});
  if (!checked.ok) {
    plugins.problems.push(...under(["flowControl"], checked.problems));
    return undefined;
  }
  const given = checked.value;
  const defaults = isLlmD(config) ? LLM_D_DEFAULTS : { ttlMs: 0, bandRequests: Infinity };
  const bandAt = (declared: z.output<typeof band>, ...path: Path): BandPolicy =>
    loadBand(
      { ...declared, maxRequests: declared.maxRequests || defaults.bandRequests },
      ["flowControl", ...path],
      plugins,
    );

  const otherBands = bandAt(given.defaultPriorityBand, "defaultPriorityBand");
  const negativeBands = given.defaultNegativePriorityBand
    ? bandAt(given.defaultNegativePriorityBand, "defaultNegativePriorityBand")
    : otherBands;
  const bands = new Map<number, BandPolicy>();
  for (const [index, each] of given.priorityBands.entries()) {
    const path = ["flowControl", "priorityBands", index];
    if (bands.has(each.priority))
      plugins.refuse(path, `repeats the priority ${each.priority}; keep one band`);
    bands.set(each.priority, bandAt(each, "priorityBands", index));
  }

  const usageLimit = loadUsageLimit(given.usageLimitPolicyPluginRef, plugins);

  if (!hasFlowControl(config)) return undefined;
  if (given.enableEviction)
    plugins.notes.push({
      path: ["flowControl", "enableEviction"],
      message: "is not used; a request that runs is never ended for another",
    });
  if (isLlmD(config))
    plugins.notes.push({
      path: ["featureGates"],
      message: "a request that expires in the queue gets 503, where llm-d answers 429",
    });
  const ttlMs = (given.defaultRequestTTL ?? defaults.ttlMs) || Infinity;
  // Unless it is asked to, the picker does not wait without end for a pool that may stay empty.
  const impliedEmptyPoolTtlMs = ttlMs === Infinity && !isLlmD(config) ? 0 : ttlMs;
  return {
    maxBytes: given.maxBytes || Infinity,
    maxRequests: given.maxRequests || Infinity,
    ttlMs,
    emptyPoolTtlMs:
      given.noEndpointRequestTTL === undefined
        ? impliedEmptyPoolTtlMs
        : given.noEndpointRequestTTL || Infinity,
    releases: usageLimit.releases,
    bandFor: (priority) => bands.get(priority) ?? (priority < 0 ? negativeBands : otherBands),
  };
}

function loadUsageLimit(name: string | undefined, plugins: PluginSet): PluginWith<"releases"> {
  const fallback = "static-usage-limit-policy";
  const named =
    name && name !== fallback
      ? plugins.named(name, ["flowControl", "usageLimitPolicyPluginRef"], "usage limit policy", "releases")
      : new Map(plugins.able("releases")).get(fallback);
  return named ?? (plugins.create(fallback) as PluginWith<"releases">);
}

function loadBand(declared: z.output<typeof band>, path: Path, plugins: PluginSet): BandPolicy {
  // The two defaults may be named without being declared, as upstream allows.
  function policy<K extends "turns" | "urgency">(
    kind: "fairness" | "ordering",
    fallback: string,
    hook: K,
  ): PluginWith<K> {
    const name = declared[`${kind}PolicyRef`] ?? fallback;
    const named =
      name === fallback
        ? undefined
        : plugins.named(name, [...path, `${kind}PolicyRef`], `${kind} policy among the plugins`, hook);
    return named ?? (plugins.create(fallback) as PluginWith<K>);
  }
  return {
    maxBytes: declared.maxBytes || Infinity,
    maxRequests: declared.maxRequests,
    turns: policy("fairness", "global-strict-fairness-policy", "turns").turns,
    urgency: policy("ordering", "fcfs-ordering-policy", "urgency").urgency,
  };
}

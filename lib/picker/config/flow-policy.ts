import { z } from "zod";
import { parseDuration } from "../../core/duration.ts";
import { type Path, under } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import type { BandPolicy, FlowPolicy } from "../admission/flow-control.ts";
import type { PluginWith } from "../scheduler/plugin.ts";
import type { PluginSet } from "./plugin-set.ts";
import type { PoolConfig } from "./pool-config.ts";

const DEFAULT_BAND_BYTES = 1e9;
const QUANTITY = /^(\d+(?:\.\d+)?)(?:([kMGT])|([KMGT])i)?$/;

/** NaN unless the value is a number or a Kubernetes quantity. */
function parseQuantity(value: unknown): number {
  const [, number, decimal = " ", binary = " "] = QUANTITY.exec(String(value)) ?? [];
  return Number(number) * 1000 ** " kMGT".indexOf(decimal) * 1024 ** " KMGT".indexOf(binary);
}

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

const flowControl = z.strictObject({
  maxBytes: limit,
  maxRequests: limit,
  defaultRequestTTL: z
    .string()
    .transform(parseDuration)
    .refine((ms) => ms <= parseDuration("24h"), "use a duration up to 24h, such as 30s, or 0s for no limit")
    .default(0),
  defaultPriorityBand: band.prefault({}),
  priorityBands: z.array(band).default([]),
});

/** Undefined while the feature gate is off. The block is checked either way. */
export function loadFlowPolicy(config: PoolConfig, plugins: PluginSet): FlowPolicy | undefined {
  const checked = validate(flowControl, config.flowControl ?? {});
  if (!checked.ok) {
    plugins.problems.push(...under(["flowControl"], checked.problems));
    return undefined;
  }
  const { maxBytes, maxRequests, defaultRequestTTL, defaultPriorityBand, priorityBands } = checked.value;

  const otherBands = loadBand(defaultPriorityBand, ["flowControl", "defaultPriorityBand"], plugins);
  const bands = new Map<number, BandPolicy>();
  for (const [index, each] of priorityBands.entries()) {
    const path = ["flowControl", "priorityBands", index];
    if (bands.has(each.priority))
      plugins.refuse(path, `repeats the priority ${each.priority}; keep one band`);
    bands.set(each.priority, loadBand(each, path, plugins));
  }

  if (!config.featureGates?.includes("flowControl")) return undefined;
  return {
    maxBytes: maxBytes || Infinity,
    maxRequests: maxRequests || Infinity,
    ttlMs: defaultRequestTTL || Infinity,
    bandFor: (priority) => bands.get(priority) ?? otherBands,
  };
}

function loadBand(declared: z.output<typeof band>, path: Path, plugins: PluginSet): BandPolicy {
  // The two defaults may be named without being declared, as upstream allows.
  function policy<K extends "turn" | "urgency">(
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
    maxBytes: declared.maxBytes || DEFAULT_BAND_BYTES,
    maxRequests: declared.maxRequests || Infinity,
    turn: policy("fairness", "global-strict-fairness-policy", "turn").turn,
    urgency: policy("ordering", "fcfs-ordering-policy", "urgency").urgency,
  };
}

import type { Check } from "../../check.ts";
import { balance } from "./balance.ts";
import { cacheHits } from "./cache-hits.ts";
import { eventsArrive } from "./events-arrive.ts";
import { eventsUsed } from "./events-used.ts";
import { failingPods } from "./failing-pods.ts";
import { predictions } from "./predictions.ts";
import { scrapes } from "./scrapes.ts";
import { shedding } from "./shedding.ts";
import { slowPods } from "./slow-pods.ts";

export const LIVE_CHECKS: readonly Check[] = [
  scrapes,
  eventsArrive,
  eventsUsed,
  cacheHits,
  balance,
  shedding,
  failingPods,
  slowPods,
  predictions,
];

import type { Check } from "../../check.ts";
import { scrapes } from "./scrapes.ts";
import { eventsArrive } from "./events-arrive.ts";
import { eventsUsed } from "./events-used.ts";
import { cacheHits } from "./cache-hits.ts";
import { balance } from "./balance.ts";
import { shedding } from "./shedding.ts";

export const LIVE_CHECKS: readonly Check[] = [scrapes, eventsArrive, eventsUsed, cacheHits, balance, shedding];

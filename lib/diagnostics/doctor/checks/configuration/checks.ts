import type { Check } from "../../check.ts";
import { flowControlGated } from "./flow-control.ts";
import { configurationLoads, pluginsKnown, referencesResolve } from "./loads.ts";
import { suppliedAgrees, suppliedUnchanged, suppliedWhole } from "./supplied.ts";

export const CONFIGURATION_CHECKS: readonly Check[] = [
  pluginsKnown,
  referencesResolve,
  flowControlGated,
  suppliedWhole,
  suppliedUnchanged,
  configurationLoads,
  suppliedAgrees,
];

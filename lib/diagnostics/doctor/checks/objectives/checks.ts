import type { Check } from "../../check.ts";
import { kindsNoticed, poolRefSupported, rulesValid } from "./accepted.ts";
import { gatewayTakesRewrites, rulesReachable, targetsServed } from "./rules.ts";

export const OBJECTIVE_CHECKS: readonly Check[] = [
  poolRefSupported,
  rulesValid,
  targetsServed,
  rulesReachable,
  kindsNoticed,
  gatewayTakesRewrites,
];

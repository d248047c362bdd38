import type { ClusterSnapshot } from "../../../snapshot/snapshot.ts";
import type { Check } from "../../check.ts";
import { extensionRelease, f5eppDefined, poolDefined } from "./definitions.ts";
import { controllerUp, statusCurrent, takenUp } from "./running.ts";
import { namespaceListed } from "./scope.ts";
import { manifestsWellFormed, poolHasPicker } from "./unclaimed.ts";

export const CONTROLLER_CHECKS: readonly Check[] = [
  poolDefined,
  extensionRelease,
  namespaceListed,
  controllerUp,
  takenUp,
  statusCurrent,
];

export const INSTALLATION_CHECKS: readonly Check<ClusterSnapshot>[] = [
  f5eppDefined,
  poolHasPicker,
  manifestsWellFormed,
];

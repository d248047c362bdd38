import type { Check } from "../../check.ts";
import { poolExists, poolFree, specValid } from "./accepted.ts";
import { conditionsTrue, enoughMemory, pickerReady, staysUp } from "./available.ts";
import { childrenExist, controllerAllowed, namesFree, pickerAllowed } from "./programmed.ts";
import { claimBound, containersCreated, imagePulled, podsAdmitted, scheduled } from "./starting.ts";

export const CONDITION_CHECKS: readonly Check[] = [
  specValid,
  poolExists,
  poolFree,
  namesFree,
  controllerAllowed,
  childrenExist,
  pickerAllowed,
  podsAdmitted,
  imagePulled,
  claimBound,
  scheduled,
  containersCreated,
  enoughMemory,
  staysUp,
  pickerReady,
  conditionsTrue,
];

/** While one of these checks fails, the spec does not describe the running picker, so most others are not run. */
export const GATES: readonly Check[] = [specValid, poolFree, namesFree];

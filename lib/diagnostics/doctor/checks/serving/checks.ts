import type { ServingCheck } from "../../check.ts";
import { componentsAgree } from "./dynamo.ts";
import { noFollowers, onlyServers } from "./members.ts";
import { rolesAgree } from "./roles.ts";
import { sidecarFitsEngine, speaksPlainHttp } from "./sidecar.ts";
import { initContainersEnd, probeAnswered, serviceLinks, waitsForModel } from "./startup.ts";
import { transferConfigured } from "./transfer.ts";

/** Whether the pods can serve at all. None of these needs an F5EPP, and those about a pool skip without one. */
export const SERVING_CHECKS: readonly ServingCheck[] = [
  noFollowers,
  onlyServers,
  waitsForModel,
  probeAnswered,
  initContainersEnd,
  sidecarFitsEngine,
  transferConfigured,
  rolesAgree,
  componentsAgree,
  serviceLinks,
  speaksPlainHttp,
];

import type { Check, ServingCheck } from "../../check.ts";
import { aggregated } from "./aggregated.ts";
import { blockSize } from "./block-size.ts";
import { bothRoles } from "./both-roles.ts";
import { discovery } from "./discovery.ts";
import { engineName } from "./engine-name.ts";
import { eventPlane } from "./event-plane.ts";
import { eventPortsApart } from "./event-ports-apart.ts";
import { eventsPort } from "./events-port.ts";
import { eventsPublished } from "./events-published.ts";
import { frontendSelected } from "./frontend-selected.ts";
import { frontendSidecar } from "./frontend-sidecar.ts";
import { kvTransfer } from "./kv-transfer.ts";
import { loopback } from "./loopback.ts";
import { metricsPort } from "./metrics-port.ts";
import { metricsSwitch } from "./metrics-switch.ts";
import { natsAddress } from "./nats-address.ts";
import { natsSubject } from "./nats-subject.ts";
import { prefixCaching } from "./prefix-caching.ts";
import { roleLabel } from "./role-label.ts";
import { sameModel } from "./same-model.ts";
import { series } from "./series.ts";
import { targetPort } from "./target-port.ts";

/** These hold for model servers with or without a pool. */
export const SERVER_ENGINE_CHECKS: readonly ServingCheck[] = [
  loopback,
  roleLabel,
  kvTransfer,
  eventPortsApart,
];

/** These hold for any pool, whoever's picker it has. */
export const POOL_ENGINE_CHECKS: readonly ServingCheck[] = [
  ...SERVER_ENGINE_CHECKS,
  targetPort,
  metricsSwitch,
  sameModel,
];

export const ENGINE_CHECKS: readonly Check[] = [
  ...POOL_ENGINE_CHECKS,
  engineName,
  metricsPort,
  blockSize,
  eventsPublished,
  eventsPort,
  prefixCaching,
  series,
  frontendSelected,
  frontendSidecar,
  eventPlane,
  natsAddress,
  discovery,
  natsSubject,
  bothRoles,
  aggregated,
];

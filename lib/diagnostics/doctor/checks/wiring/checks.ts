import type { Check, ServingCheck } from "../../check.ts";
import { pickerOutsidePool, selectorMatches, serversReady } from "./members.ts";
import { pickerRestricted } from "./open-picker.ts";
import { gatewayAccepts, routeAttached } from "./parents.ts";
import { gkeTakesRoute, prefixStripped, routeWins } from "./paths.ts";
import {
  failureVisible,
  meshSpeaksGrpc,
  pickerPort,
  pickerRef,
  pickerServiceHasPort,
  serviceReachesPicker,
} from "./picker-ref.ts";
import { gatewayReachesPicker, gatewayReachesServers, pickerReachesServers } from "./policies.ts";
import {
  backendIsPool,
  backendPort,
  onePoolPerRule,
  referenceGranted,
  routeExists,
  routeWaits,
} from "./routes.ts";
import { handshakesSucceed, kgatewayTlsFits, meshTlsFits, nginxExtensionOn, nginxTlsFits } from "./tls.ts";
import { pickerConsulted } from "./traffic.ts";

/** These hold for any pool, whoever's picker it has. */
export const POOL_WIRING_CHECKS: readonly ServingCheck[] = [
  routeExists,
  backendIsPool,
  referenceGranted,
  routeAttached,
  gatewayAccepts,
  routeWaits,
  onePoolPerRule,
  backendPort,
  prefixStripped,
  routeWins,
  gkeTakesRoute,
  pickerServiceHasPort,
  selectorMatches,
  serversReady,
  nginxExtensionOn,
];

export const WIRING_CHECKS: readonly Check[] = [
  ...POOL_WIRING_CHECKS,
  pickerRef,
  pickerPort,
  serviceReachesPicker,
  failureVisible,
  meshSpeaksGrpc,
  pickerOutsidePool,
  nginxTlsFits,
  kgatewayTlsFits,
  meshTlsFits,
  handshakesSucceed,
  gatewayReachesPicker,
  pickerRestricted,
  pickerReachesServers,
  gatewayReachesServers,
  pickerConsulted,
];

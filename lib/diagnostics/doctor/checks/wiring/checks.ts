import type { Check } from "../../check.ts";
import { pickerOutsidePool, selectorMatches, serversReady } from "./members.ts";
import { gatewayAccepts, routeAttached } from "./parents.ts";
import { failureVisible, meshSpeaksGrpc, pickerPort, pickerRef, serviceReachesPicker } from "./picker-ref.ts";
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

export const WIRING_CHECKS: readonly Check[] = [
  routeExists,
  backendIsPool,
  referenceGranted,
  routeAttached,
  gatewayAccepts,
  routeWaits,
  onePoolPerRule,
  backendPort,
  pickerRef,
  pickerPort,
  serviceReachesPicker,
  failureVisible,
  meshSpeaksGrpc,
  selectorMatches,
  serversReady,
  pickerOutsidePool,
  nginxExtensionOn,
  nginxTlsFits,
  kgatewayTlsFits,
  meshTlsFits,
  handshakesSucceed,
  gatewayReachesPicker,
  pickerReachesServers,
  gatewayReachesServers,
  pickerConsulted,
];

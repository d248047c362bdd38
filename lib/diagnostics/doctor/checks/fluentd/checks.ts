import type { Check } from "../../check.ts";
import { certManager } from "./cert-manager.ts";
import { clientAccepted } from "./client-accepted.ts";
import { delivery } from "./delivery.ts";
import { host } from "./host.ts";
import { issuer } from "./issuer.ts";
import { keyPair } from "./key-pair.ts";
import { pem } from "./pem.ts";
import { reloaded } from "./reloaded.ts";
import { secret } from "./secret.ts";
import { serverTrusted } from "./server-trusted.ts";
import { sidecar } from "./sidecar.ts";
import { tlsOn } from "./tls-on.ts";
import { usage } from "./usage.ts";
import { validity } from "./validity.ts";

export const FLUENTD_CHECKS: readonly Check[] = [
  tlsOn,
  host,
  sidecar,
  secret,
  pem,
  keyPair,
  validity,
  usage,
  issuer,
  certManager,
  reloaded,
  clientAccepted,
  serverTrusted,
  delivery,
];

import type { Check } from "../../check.ts";
import { tlsOn } from "./tls-on.ts";
import { host } from "./host.ts";
import { sidecar } from "./sidecar.ts";
import { secret } from "./secret.ts";
import { pem } from "./pem.ts";
import { keyPair } from "./key-pair.ts";
import { validity } from "./validity.ts";
import { usage } from "./usage.ts";
import { issuer } from "./issuer.ts";
import { certManager } from "./cert-manager.ts";
import { reloaded } from "./reloaded.ts";
import { clientAccepted } from "./client-accepted.ts";
import { serverTrusted } from "./server-trusted.ts";
import { delivery } from "./delivery.ts";

export const FLUENTD_CHECKS: readonly Check[] = [tlsOn, host, sidecar, secret, pem, keyPair, validity, usage, issuer, certManager, reloaded, clientAccepted, serverTrusted, delivery];

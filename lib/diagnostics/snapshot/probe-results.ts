// What --probe found, as plain JSON. It holds no credential.
import type { ErrorInfo } from "../../picker/report/report.ts";
import type { CertificateFacts } from "./secret-facts.ts";

interface NotChecked {
  state: "not-checked";
  reason: string;
}

export interface ServerIdentity {
  certificate?: CertificateFacts;
  /** Why the Secret's authority does not vouch for it, as OpenSSL's code. */
  distrust?: string;
  namesHost: boolean;
}

export type Handshake =
  | { state: "accepted"; detail: string; server: ServerIdentity }
  /** `refused` is an alert about the client's certificate, and `closed` a hang-up without one. */
  | { state: "refused" | "closed" | "not-tls" | "no-listener"; detail: string; server?: ServerIdentity };

export interface Probes {
  hub?: NotChecked | { state: "answered"; hub: string; repository: string; trouble?: ErrorInfo };
  fluentd?: NotChecked | (Handshake & { via: string });
}

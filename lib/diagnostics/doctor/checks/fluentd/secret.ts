import { TLS_FILES } from "../../../../cluster/api/names.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { fluentBitContainer } from "../../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, specPath, unknown, type Verdict } from "../../check.ts";
import {
  ALL_FILES,
  AUTHORITY_FILE,
  AUTHORITY_SYMPTOMS,
  certificateSecret,
  FLUENTD_PATH,
  fluentdOf,
  replacing,
  supplyCertificate,
  usesTls,
} from "./forwarding.ts";

export const secret: Check = {
  code: "EPP504",
  severity: "error",
  claim: "The client certificate's Secret exists, with its keys",
  explanation:
    "The Secret of tls.secretName, or else the platform's, must be in the picker's namespace and hold tls.crt, tls.key and ca.crt. Without ca.crt only a publicly trusted fluentd can be verified, which is a warning. Fixes read the files named by $TLS_CRT, $TLS_KEY and $CA_CRT.",
  run(snapshot) {
    if (!usesTls(snapshot)) return SKIP;
    const name = certificateSecret(snapshot);
    if (!name) return unnamed(snapshot);
    const read = snapshot.secret(name);
    if (read.state === "unreadable") return unknown(read);
    if (read.state === "missing") {
      return {
        ...replacing(snapshot, name, ALL_FILES),
        message: "The client certificate's Secret does not exist, so no log reaches fluentd",
        evidence: [`there is no Secret ${name} in namespace ${snapshot.namespace}`],
      };
    }
    const { keys } = read.object;
    const missing = Object.values(TLS_FILES).filter((key) => (keys[key] ?? "empty") === "empty");
    if (missing.length === 0) return PASS;
    const evidence = [
      `Secret ${name} has no ${missing.join(" and no ")}; its keys are ${Object.keys(keys).join(", ") || "none"}`,
    ];
    if (missing[0] !== TLS_FILES.authority)
      return {
        ...replacing(snapshot, name, ALL_FILES),
        message: "The Secret lacks the client certificate or its key, so no log reaches fluentd",
        evidence,
      };

    const probe = snapshot.probes.fluentd;
    if (!fluentdOf(snapshot)?.tls?.verify || (probe?.state === "accepted" && !probe.server.distrust))
      return PASS;
    return {
      ...replacing(snapshot, name, AUTHORITY_FILE),
      severity: "warning",
      explainsOnly: AUTHORITY_SYMPTOMS,
      message:
        "The Secret has no ca.crt, so the sidecar trusts fluentd only if a public authority vouches for it",
      evidence,
    };
  },
};

function unnamed(snapshot: PickerSnapshot): Verdict {
  const { vendor, deployment } = snapshot;
  const hasSidecar = fluentBitContainer(objectOf(deployment)?.spec.template.spec);
  if (vendor !== "kubectl-epp" || deployment.state !== "found")
    return unknown("the platform provides the certificate, and where it keeps it is not known");
  // Without either, the certificate would not be mounted anyway.
  if (!hasSidecar || !fluentdOf(snapshot)?.host) return SKIP;
  return {
    path: specPath(`${FLUENTD_PATH}.tls.secretName`),
    message: "There is no client certificate, so no log reaches fluentd",
    evidence: ["tls.secretName is empty, and the controller provides none"],
    fix: supplyCertificate(snapshot),
  };
}

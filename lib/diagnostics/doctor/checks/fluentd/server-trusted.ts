import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, SKIP, specPath } from "../../check.ts";
import { byHand } from "../../shell.ts";
import {
  AUTHORITY_FILE,
  certificateSecret,
  FLUENTD_PATH,
  fluentdOf,
  replacing,
  usesTls,
} from "./forwarding.ts";
import { currentFailure, verdictWithoutFailure } from "./sidecar-log.ts";

export const serverTrusted: Check = {
  code: "EPP513",
  severity: "error",
  claim: "The sidecar trusts fluentd's certificate",
  explanation:
    "With tls.verify, fluentd's certificate must be within its dates and come from an authority in ca.crt. This project's sidecar also wants it to name fluentd.host; fluent-bit by itself does not. Seen in the sidecar's log, or with --probe.",
  causedBy: ["EPP504", "EPP505", "EPP507", "EPP511", "EPP510"],
  run(snapshot) {
    if (!usesTls(snapshot) || !fluentdOf(snapshot)?.tls?.verify) return SKIP;
    const evidence = [probed(snapshot) ?? [], currentFailure(snapshot, "server")?.evidence ?? []].flat();
    if (evidence.length === 0) return verdictWithoutFailure(snapshot);
    return { ...remedy(evidence.join(), snapshot), evidence };
  },
};

function probed(snapshot: PickerSnapshot): string | undefined {
  const probe = snapshot.probes.fluentd;
  if (!probe || probe.state === "not-checked" || !probe.server) return undefined;
  const { certificate, distrust, namesHost } = probe.server;
  const wrongName = !namesHost && snapshot.vendor === "kubectl-epp";
  if (!distrust && !wrongName) return undefined;
  return `probed ${probe.via}: ${distrust ?? "hostname mismatch"} for ${certificate?.subject}, issued by ${certificate?.issuer}`;
}

function remedy(seen: string, snapshot: PickerSnapshot): Omit<Fault, "evidence"> {
  if (/has.expired|not.yet.valid/i.test(seen))
    return {
      message: "fluentd's own certificate is out of date, so the sidecar sends it nothing",
      fix: [byHand("renew fluentd's certificate")],
    };
  if (/(hostname|address) mismatch/i.test(seen)) {
    return {
      path: specPath(`${FLUENTD_PATH}.host`),
      message: `fluentd's certificate does not name ${fluentdOf(snapshot)?.host}, so the sidecar sends it nothing`,
      fix: [byHand("set fluentd.host to a name in that certificate, or add this name to it")],
    };
  }
  const name = certificateSecret(snapshot);
  return {
    ...(name
      ? replacing(snapshot, name, AUTHORITY_FILE)
      : { fix: [byHand("set tls.secretName to a Secret whose ca.crt is fluentd's authority")] }),
    message: "fluentd's certificate is not from the authority in ca.crt, so the sidecar sends it nothing",
  };
}

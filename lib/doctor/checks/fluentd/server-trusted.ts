import type { Gathered } from "../../../snapshot/gathered.ts";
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
import { nothingSeen, standingFailure } from "./sidecar-log.ts";

export const serverTrusted: Check = {
  code: "EPP513",
  severity: "error",
  claim: "The sidecar trusts fluentd's certificate",
  explanation:
    "With tls.verify, fluentd's certificate must be within its dates and come from an authority in ca.crt. This project's sidecar also wants it to name fluentd.host; fluent-bit by itself does not. Seen in the sidecar's log, or with --probe.",
  causedBy: ["EPP504", "EPP505", "EPP507", "EPP511", "EPP510"],
  run(gathered) {
    if (!usesTls(gathered) || !fluentdOf(gathered)?.tls?.verify) return SKIP;
    const evidence = [probed(gathered) ?? [], standingFailure(gathered, "server")?.evidence ?? []].flat();
    if (evidence.length === 0) return nothingSeen(gathered);
    return { ...remedy(evidence.join(), gathered), evidence };
  },
};

function probed(gathered: Gathered): string | undefined {
  const probe = gathered.probes.fluentd;
  if (!probe || probe.state === "not-checked" || !probe.server) return undefined;
  const { certificate, distrust, namesHost } = probe.server;
  const wrongName = !namesHost && gathered.vendor === "kubectl-epp";
  if (!distrust && !wrongName) return undefined;
  return `probed ${probe.via}: ${distrust ?? "hostname mismatch"} for ${certificate?.subject}, issued by ${certificate?.issuer}`;
}

function remedy(seen: string, gathered: Gathered): Omit<Fault, "evidence"> {
  if (/has.expired|not.yet.valid/i.test(seen))
    return {
      message: "fluentd's own certificate is out of date, so the sidecar sends it nothing",
      fix: [byHand("renew fluentd's certificate")],
    };
  if (/(hostname|address) mismatch/i.test(seen)) {
    return {
      path: specPath(`${FLUENTD_PATH}.host`),
      message: `fluentd's certificate does not name ${fluentdOf(gathered)?.host}, so the sidecar sends it nothing`,
      fix: [byHand("set fluentd.host to a name in that certificate, or add this name to it")],
    };
  }
  const name = certificateSecret(gathered);
  return {
    ...(name
      ? replacing(gathered, name, AUTHORITY_FILE)
      : { fix: [byHand("set tls.secretName to a Secret whose ca.crt is fluentd's authority")] }),
    message: "fluentd's certificate is not from the authority in ca.crt, so the sidecar sends it nothing",
  };
}

import { isLoopback } from "../../../../core/address.ts";
import { some } from "../../../../core/words.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, SKIP, specPath } from "../../check.ts";
import { byHand, kubectlEpp, sh } from "../../shell.ts";
import {
  AUTHORITY_FILE,
  certificateSecret,
  FLUENTD_PATH,
  fluentdOf,
  replacing,
  setFluentd,
  supplyCertificate,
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
    const { fluentd: probe } = snapshot.probes;
    const certificate = probe && "server" in probe ? probe.server?.certificate : undefined;
    const names = certificate && (certificate.names ?? []);
    const host = names?.find((name) => !name.includes("*") && !isLoopback(name));
    return {
      path: specPath(`${FLUENTD_PATH}.host`),
      message: `fluentd's certificate does not name ${fluentdOf(snapshot)?.host}, so the sidecar sends it nothing`,
      cause: names && `it names ${some(names, 8) || "no host"}`,
      fix: !names
        ? [
            byHand("This lists the names in the certificate, one of which fluentd.host must be:"),
            sh`${kubectlEpp(snapshot.namespace)} doctor ${snapshot.epp.metadata.name} --probe`,
          ]
        : host
          ? [
              byHand(`Add the name to the certificate or, if ${host} leads to fluentd too:`),
              setFluentd(snapshot, { host }),
            ]
          : [byHand("Issue fluentd a certificate that has this name.")],
    };
  }
  const name = certificateSecret(snapshot);
  return {
    ...(name ? replacing(snapshot, name, AUTHORITY_FILE) : { fix: supplyCertificate(snapshot) }),
    message: "fluentd's certificate is not from the authority in ca.crt, so the sidecar sends it nothing",
  };
}

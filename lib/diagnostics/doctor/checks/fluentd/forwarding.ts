// How the picker's log is meant to reach fluentd.

import { TLS_FILES } from "../../../../cluster/api/names.ts";
import type { Fluentd } from "../../../../controller/render/fluent-bit-config.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { fluentBitContainer } from "../../../snapshot/picker-pods.ts";
import type { SecretFacts } from "../../../snapshot/secret-facts.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Fault, SKIP, unknown, type Verdict } from "../../check.ts";
import { kubectl, patch, type Shell, sh } from "../../shell.ts";
import { secretObject, writeSecret } from "../secrets.ts";

export const FLUENTD_PATH = "fluentBit.output.fluentd";

export const CLIENT_FILES = sh`--from-file=tls.crt="\${TLS_CRT:?}" --from-file=tls.key="\${TLS_KEY:?}"`;
export const AUTHORITY_FILE = sh`--from-file=ca.crt="\${CA_CRT:?}"`;
export const ALL_FILES = sh`${CLIENT_FILES} ${AUTHORITY_FILE}`;

/** A bad ca.crt cannot make fluentd refuse the client, nor a bad client certificate make the sidecar distrust fluentd. */
export const AUTHORITY_SYMPTOMS: readonly string[] = ["EPP511", "EPP513", "EPP514"];
export const CLIENT_SYMPTOMS: readonly string[] = ["EPP511", "EPP512", "EPP514"];

/** Undefined unless the spec asks for forwarding. */
export function fluentdOf({ spec: { fluentBit } }: PickerSnapshot): Fluentd | undefined {
  return fluentBit?.enabled && fluentBit.output.fluentd?.enabled ? fluentBit.output.fluentd : undefined;
}

export function usesTls(snapshot: PickerSnapshot): boolean {
  return fluentdOf(snapshot)?.tls?.enabled ?? false;
}

/** The one in the spec, else the platform's: whichever Secret the sidecar mounts that looks like a certificate. */
export function certificateSecret(snapshot: PickerSnapshot): string | undefined {
  const pod = objectOf(snapshot.deployment)?.spec.template.spec;
  const mounts = fluentBitContainer(pod)?.volumeMounts?.map(({ name }) => name);
  const mounted = (pod?.volumes ?? []).flatMap(
    ({ name, secret }) => (mounts?.includes(name) && secret?.secretName) || [],
  );
  const withCertificate = mounted.find(
    (name) => objectOf(snapshot.secret(name))?.keys[TLS_FILES.certificate],
  );
  return (
    fluentdOf(snapshot)?.tls?.secretName ||
    withCertificate ||
    (snapshot.vendor === "f5" ? undefined : mounted[0])
  );
}

/** Judges the certificate's Secret. One that is missing is another check's to report. */
export function withSecret(snapshot: PickerSnapshot, judge: (secret: SecretFacts) => Verdict): Verdict {
  const name = usesTls(snapshot) && certificateSecret(snapshot);
  const secret = name ? snapshot.secret(name) : undefined;
  if (secret?.state === "found") return judge(secret.object);
  return secret?.state === "unreadable" ? unknown(secret) : SKIP;
}

/** Makes the client certificate's Secret, and names it in the spec along with `change`. */
export function supplyCertificate(snapshot: PickerSnapshot, change: object = {}): Shell[] {
  const secretName = fluentdOf(snapshot)?.tls?.secretName || `${snapshot.poolName}-fluentd-tls`;
  return [
    sh`${kubectl(snapshot.namespace)} create secret generic ${secretName} ${ALL_FILES}`,
    setFluentd(snapshot, { tls: { ...change, secretName } }),
  ];
}

export function setFluentd({ epp }: PickerSnapshot, fluentd: object): Shell {
  return patch(epp, { spec: { fluentBit: { output: { fluentd } } } });
}

export function replacing(
  snapshot: PickerSnapshot,
  name: string,
  files: Shell,
): Pick<Fault, "object" | "fix"> {
  return { object: secretObject(snapshot, name), fix: writeSecret(snapshot, name, files) };
}

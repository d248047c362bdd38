// fluent-bit exits if it cannot load a certificate, and the picker would leave its Service with it.
// So the forward output is put in place only once its files are known to load.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { TLS_FILES } from "../lib/cluster/api/names.ts";
import { FILES, FOLDERS } from "../lib/controller/render/fluent-bit-config.ts";
import { messageOf } from "../lib/core/failure.ts";
import { createLogger } from "../lib/core/log.ts";

export function checkFluentd(): void {
  const logger = createLogger("info");
  let output = "# Forwarding is off.\n";
  try {
    output = readFileSync(`${FOLDERS.config}/${FILES.forward}`, "utf8") + checkCertificates();
    logger.info({}, "forwarding to fluentd is on");
  } catch (error) {
    logger.warn(
      { cause: messageOf(error) },
      "nothing is sent to fluentd: the client certificate cannot be used; fix its Secret, then restart the picker",
    );
  }
  writeFileSync(`${FOLDERS.log}/${FILES.forward}`, output);
}

/** Returns the setting for the Secret's authority. Without one, fluent-bit trusts its image's. */
function checkCertificates(): string {
  const certificate = load(TLS_FILES.certificate, (pem) => new X509Certificate(pem));
  if (!certificate.checkPrivateKey(load(TLS_FILES.key, createPrivateKey)))
    throw new Error(`${TLS_FILES.key} is not the key of ${TLS_FILES.certificate}`);
  const authority = `${FOLDERS.tls}/${TLS_FILES.authority}`;
  if (!existsSync(authority)) return "";
  load(TLS_FILES.authority, (pem) => new X509Certificate(pem));
  return `    tls.ca_file ${authority}\n`;
}

function load<T>(name: string, parse: (pem: string) => T): T {
  const file = `${FOLDERS.tls}/${name}`;
  if (!existsSync(file)) throw new Error(`the Secret does not exist, or has no key ${name}`);
  try {
    return parse(readFileSync(file, "utf8"));
  } catch {
    throw new Error(`${name} is not in unencrypted PEM form`);
  }
}

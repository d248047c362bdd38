import { createPrivateKey, X509Certificate } from "node:crypto";
import { join } from "node:path";
import { Invalid, messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import type { KeyPair } from "../extproc/tls-sniffing.ts";

const REREAD_MS = 1000;
const DAY_MS = 86_400_000;

export type KeyPairSource = () => Promise<KeyPair>;

/** Made when the first TLS client arrives, so that a plaintext picker never loads the library. */
export function selfSigned(): KeyPairSource {
  let pair: Promise<KeyPair> | undefined;
  return () => (pair ??= generate());
}

async function generate(): Promise<KeyPair> {
  const { generate } = await import("selfsigned");
  const { cert, private: key } = await generate([{ name: "commonName", value: "kubectl-epp" }], {
    keyType: "ec",
    algorithm: "sha256",
    notBeforeDate: new Date(Date.now() - DAY_MS),
    notAfterDate: new Date(Date.now() + 3650 * DAY_MS),
  });
  return { cert, key };
}

/**
 * The pair in a mounted TLS Secret. It is read again when a client connects, which works however the files
 * are replaced. A pair that cannot be used, as in the middle of a replacement, leaves the last one in place.
 */
export async function mounted(folder: string, logger: Logger): Promise<KeyPairSource> {
  let pair = await readPair(folder).catch((error) => {
    throw new Invalid(`--cert-path ${folder} must hold a PEM tls.crt and its tls.key: ${messageOf(error)}`);
  });
  announce(pair, logger);
  let latest = { at: performance.now(), pair: Promise.resolve(pair) };
  let reported: string | undefined;

  async function reread(): Promise<KeyPair> {
    try {
      const next = await readPair(folder);
      reported = undefined;
      if (next.cert !== pair.cert) {
        pair = next;
        announce(pair, logger);
      }
    } catch (error) {
      if (messageOf(error) !== reported) {
        reported = messageOf(error);
        logger.warn({ folder, error: reported }, "cannot use the new certificate; keeping the last one");
      }
    }
    return pair;
  }

  return () => {
    if (performance.now() - latest.at > REREAD_MS) latest = { at: performance.now(), pair: reread() };
    return latest.pair;
  };
}

async function readPair(folder: string): Promise<KeyPair> {
  const cert = await Bun.file(join(folder, "tls.crt")).text();
  const key = await Bun.file(join(folder, "tls.key")).text();
  if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
    throw new Error("the key is not the certificate's");
  return { cert, key };
}

function announce({ cert }: KeyPair, logger: Logger): void {
  const { subjectAltName: names, validToDate: expires } = new X509Certificate(cert);
  if (expires.getTime() > Date.now()) logger.info({ names, expires }, "loaded a certificate");
  else logger.warn({ names, expires }, "the certificate has expired, so clients that verify will refuse it");
}

/** PEM certificates to verify a peer against. */
export async function readAuthority(file: string, flag: string): Promise<string> {
  try {
    const pem = await Bun.file(file).text();
    new X509Certificate(pem);
    return pem;
  } catch (error) {
    throw new Invalid(`${flag} ${file} must hold PEM certificates: ${messageOf(error)}`);
  }
}

// What may be said about a Secret once its values are gone: enough to judge it, and nothing that could leak it.

import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { TLS_FILES } from "../../cluster/api/names.ts";
import { controllerOf, type KubeObject } from "../../cluster/kube/objects.ts";
import { tryParse } from "../try-parse.ts";

export interface SecretObject extends KubeObject {
  immutable?: boolean;
  data?: Record<string, string>;
  stringData?: Record<string, string>;
}

/** `padded` is a token with white space around it, `wrapped` one with quotes or a prefix, and `base64` either kind of value encoded twice. */
export type Shape = "empty" | "token" | "padded" | "wrapped" | "placeholder" | "pem" | "base64" | "other";

export interface CertificateFacts {
  subject: string;
  /** The host names and addresses that it is for. Older bundles lack them. */
  names?: string[];
  issuer: string;
  notBefore: string;
  notAfter: string;
  /** False when its extended key usage leaves out client authentication. */
  forClients: boolean;
}

interface TlsFacts {
  /** The certificates of tls.crt, leaf first. */
  chain: CertificateFacts[];
  authorities: CertificateFacts[];
  key: "usable" | "encrypted" | "unusable";
  /** Each is undefined when there is nothing to compare. */
  keyMatches?: boolean;
  signedByAuthority?: boolean;
}

export interface SecretFacts {
  name: string;
  /** When its values were last written. Unknown in a file. */
  changedAt?: string;
  immutable?: boolean;
  /** What writes it, such as `ExternalSecret hub`. */
  owner?: string;
  keys: Record<string, Shape>;
  tls: TlsFacts;
}

const CLIENT_AUTH = "1.3.6.1.5.5.7.3.2";
const HUB_TOKEN = /^(hf_|api_org_)\w+$/;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
/** Above the size of a public trust bundle. */
const MAX_CERTIFICATES = 256;
const MAX_CHAIN = 10;

export function factsOfSecret(secret: SecretObject): SecretFacts {
  const values = valuesOf(secret);
  const { name, creationTimestamp, managedFields = [] } = secret.metadata;
  const owner = controllerOf(secret);
  const writes = managedFields.filter(({ fieldsV1 }) => fieldsV1?.["f:data"]) as { time?: string }[];
  return {
    name,
    changedAt: [creationTimestamp, ...writes.map(({ time }) => time)].filter(Boolean).sort().at(-1),
    immutable: secret.immutable,
    owner: owner && `${owner.kind} ${owner.name}`,
    keys: Object.fromEntries([...values].map(([key, value]) => [key, shapeOf(value)])),
    tls: tlsFacts(values),
  };
}

/** As a container would see them. In a manifest, `stringData` wins over `data`. */
export function valuesOf({ data, stringData }: SecretObject): Map<string, string> {
  return new Map([
    ...Object.entries(data ?? {}).map(([key, value]) => [key, decoded(String(value ?? ""))] as const),
    ...Object.entries(stringData ?? {}).map(([key, value]) => [key, String(value ?? "")] as const),
  ]);
}

export function describeCertificate(certificate: X509Certificate): CertificateFacts {
  const oneLine = (name = ""): string => name.replaceAll("\n", ", ");
  return {
    subject: oneLine(certificate.subject),
    names: certificate.subjectAltName
      ?.split(", ")
      .flatMap((entry) => /^(?:DNS|IP Address):(.*)/.exec(entry)?.[1] ?? []),
    issuer: oneLine(certificate.issuer),
    notBefore: certificate.validFromDate.toISOString(),
    notAfter: certificate.validToDate.toISOString(),
    forClients: certificate.keyUsage?.includes(CLIENT_AUTH) ?? true,
  };
}

function decoded(base64: string): string {
  return Buffer.from(base64, "base64").toString();
}

function shapeOf(value: string): Shape {
  const text = value.trim();
  if (!text) return "empty";
  if (HUB_TOKEN.test(text)) return text === value ? "token" : "padded";
  if (text.includes("-----BEGIN ")) return "pem";
  if (/^(hf_\w+$|-----BEGIN )/.test(decoded(text).trim())) return "base64";
  if (/\bhf_[A-Za-z0-9]{20}/.test(text)) return "wrapped";
  return /^(\$[{(]?\w+[})]?|<.*>)$|^(replace|change|your)[-_ ]?(me|with|hf|token)/i.test(text)
    ? "placeholder"
    : "other";
}

function tlsFacts(values: ReadonlyMap<string, string>): TlsFacts {
  const chain = certificatesIn(values.get(TLS_FILES.certificate)).slice(0, MAX_CHAIN);
  const authorities = certificatesIn(values.get(TLS_FILES.authority));
  const pem = values.get(TLS_FILES.key) ?? "";
  const encrypted = pem.includes("ENCRYPTED");
  const key = encrypted ? undefined : tryParse((): KeyObject => createPrivateKey(pem));
  const trusted = (certificate: X509Certificate): boolean =>
    authorities.some((authority) => authority.raw.equals(certificate.raw) || signs(authority, certificate));
  return {
    chain: chain.map(describeCertificate),
    authorities: authorities.map(describeCertificate),
    key: key ? "usable" : encrypted ? "encrypted" : "unusable",
    keyMatches: key && chain[0]?.checkPrivateKey(key),
    signedByAuthority: chain.length > 0 && authorities.length > 0 ? chain.some(trusted) : undefined,
  };
}

function signs(issuer: X509Certificate, certificate: X509Certificate): boolean {
  return certificate.issuer === issuer.subject && certificate.verify(issuer.publicKey);
}

function certificatesIn(pem = ""): X509Certificate[] {
  const blocks = (pem.match(CERTIFICATE) ?? []).slice(0, MAX_CERTIFICATES);
  return blocks.flatMap((block) => tryParse(() => new X509Certificate(block)) ?? []);
}

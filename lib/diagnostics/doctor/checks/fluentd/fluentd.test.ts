import { expect, test } from "bun:test";
import { createPrivateKey } from "node:crypto";
import { generate } from "selfsigned";
import { alarms, cases } from "../../../../../test/harness/cases.ts";
import { createAuthority } from "../../../../../test/harness/certificates.ts";
import { deployment, minutesAgo, Scene } from "../../../../../test/harness/scene.ts";
import { FLUENTD_CHECKS } from "./checks.ts";

const dates = (from, to) => ({ notBeforeDate: new Date(from), notAfterDate: new Date(to) });
const VALID = dates("2026-01-01", "2027-01-01");

/** Self-signed, so that its dates do not depend on today's. */
async function identity(name, validity = VALID, usage = { clientAuth: true }) {
  const options = { keyType: "ec", ...validity, extensions: [{ name: "extKeyUsage", ...usage }] };
  const { cert, private: key } = await generate([{ name: "commonName", value: name }], options);
  return { "tls.crt": cert, "tls.key": key, "ca.crt": cert };
}
const GOOD = await identity("picker");
const OTHER = await identity("other");
const EXPIRED = await identity("old", dates("2025-01-01", "2026-02-01"));
const STRANGER = await (await createAuthority("another CA")).issue(["stranger"], VALID);
const FROM_ANOTHER_CA = { "tls.crt": STRANGER.cert, "tls.key": STRANGER.key };
const LOCKED = createPrivateKey(GOOD["tls.key"]).export({
  type: "pkcs8",
  format: "pem",
  cipher: "aes-128-cbc",
  passphrase: "p",
});

const forwarding = (fluentd = {}, rest = {}) => ({
  fluentBit: {
    enabled: true,
    output: {
      fluentd: {
        enabled: true,
        host: "fluentd.logs",
        tls: { enabled: true, secretName: "mtls" },
        ...fluentd,
      },
    },
    ...rest,
  },
});
const all =
  (...steps) =>
  async (scene) => {
    for (const step of steps) await step(scene);
  };
const holding =
  (files) =>
  async ({ secret }) =>
    Object.assign(secret.stringData, await files);
const without =
  (key) =>
  ({ secret }) =>
    delete secret.stringData[key];
const respec =
  (...args) =>
  (scene) =>
    scene.respec(forwarding(...args));
const logging =
  (minutes, ...lines) =>
  ({ logs }) => {
    logs["fluent-bit"] = lines
      .map((line) => `${minutesAgo(minutes)} [2026/03/01 11:58:00.123] [error] ${line}\n`)
      .join("");
  };
const SERVER = { certificate: { subject: "CN=fluentd", issuer: "CN=logs CA" }, namesHost: true };
const probed =
  (state, server = {}) =>
  ({ probes }) => {
    probes.fluentd = {
      state,
      via: "fluentd.logs:54321",
      detail: `it was ${state}`,
      server: server && { ...SERVER, ...server },
    };
  };
const rewritten = ({ secret }) => {
  secret.metadata.managedFields = [{ time: minutesAgo(1), fieldsV1: { "f:data": {} } }];
};

const NO_UPSTREAM = "[output:forward:forward.1] no upstream connections available";
const LOST = "[engine] chunk '1-17.flb' cannot be retried: task_id=0";
const alert = (reason) =>
  logging(2, `[tls] error: error:0A000418:SSL routines::tlsv1 alert ${reason}`, NO_UPSTREAM, LOST);

/** Every case starts from forwarding that works. */
const from = ([code, name, { given, healthy = () => {}, ...rest }]) => {
  const stored = (scene) => Object.assign(scene, { secret: scene.addSecret("mtls", { ...GOOD }) });
  return [code, name, { given: { spec: forwarding(), ...given }, healthy: all(stored, healthy), ...rest }];
};

cases(
  FLUENTD_CHECKS,
  [
    [
      "EPP501",
      "no tls block",
      {
        broken: respec({ tls: undefined }),
        says: ["create secret generic llama-fluentd-tls", '"enabled":true,"secretName":"llama-fluentd-tls"'],
      },
    ],
    [
      "EPP501",
      "TLS off, in a file",
      {
        given: { source: "files" },
        broken: respec({ tls: { enabled: false } }),
        says: "tls.enabled is false",
      },
    ],
    ["EPP502", "no host", { broken: respec({ host: "" }), says: "FLUENTD_HOST" }],
    [
      "EPP503",
      "no image",
      {
        broken: ({ deployment }) => deployment.spec.template.spec.initContainers.splice(0),
        says: "fluent-bit:4.2.3",
      },
    ],
    ["EPP503", "the sidecar is off", { broken: respec({}, { enabled: false }), severity: "info" }],
    [
      "EPP504",
      "no Secret",
      {
        broken: all(
          (scene) => scene.remove(scene.secret),
          ({ logs }) => Object.assign(logs, { "fluentd-check": "nothing is sent to fluentd" }),
        ),
        says: `create secret generic mtls --from-file=tls.crt="\${TLS_CRT:?}"`,
      },
    ],
    ["EPP504", "no key", { broken: without("tls.key"), says: "has no tls.key" }],
    ["EPP504", "no authority", { broken: without("ca.crt"), severity: "warning", says: "CA_CRT" }],
    [
      "EPP504",
      "no certificate from the platform",
      { broken: respec({ tls: { enabled: true } }), says: '"secretName":"llama-fluentd-tls"' },
    ],
    [
      "EPP505",
      "encoded twice",
      {
        broken: holding({ "tls.crt": btoa(GOOD["tls.crt"]) }),
        says: "tls.crt of Secret mtls is base64-encoded twice",
      },
    ],
    ["EPP505", "a passphrase", { broken: holding({ "tls.key": LOCKED }), says: "has a passphrase" }],
    [
      "EPP505",
      "a key in place of the authority",
      { broken: holding({ "ca.crt": GOOD["tls.key"] }), says: "not a PEM certificate" },
    ],
    [
      "EPP506",
      "another key",
      {
        healthy: holding({ "tls.crt": GOOD["tls.crt"].replace(/\r?\n/g, "\r\n") }),
        broken: holding({ "tls.key": OTHER["tls.key"] }),
        says: "CN=picker",
      },
    ],
    [
      "EPP507",
      "expired, and refused for it",
      {
        broken: all(holding(EXPIRED), alert("certificate expired")),
        says: ["expired at 2026-02-01", "alert certificate expired"],
      },
    ],
    [
      "EPP507",
      "about to expire",
      {
        healthy: holding(identity("renewed daily", dates("2026-03-01T00:00Z", "2026-03-02T00:00Z"))),
        broken: holding(identity("soon", dates("2025-03-05", "2026-03-05"))),
        severity: "warning",
      },
    ],
    [
      "EPP507",
      "an expired authority",
      {
        healthy: holding({ "ca.crt": `${EXPIRED["ca.crt"]}\n${GOOD["ca.crt"]}` }),
        broken: holding({ "ca.crt": EXPIRED["ca.crt"] }),
        says: "authority in ca.crt is out of date",
      },
    ],
    [
      "EPP508",
      "a server's certificate",
      { broken: holding(identity("web", VALID, { serverAuth: true })), says: "lacks clientAuth" },
    ],
    [
      "EPP509",
      "another authority, in a file",
      { given: { source: "files" }, broken: holding(FROM_ANOTHER_CA), says: "issued by CN=another CA" },
    ],
    [
      "EPP509",
      "another authority, and a quiet log",
      {
        healthy: all(holding(FROM_ANOTHER_CA), probed("accepted")),
        broken: ({ probes }) => delete probes.fluentd,
        severity: "info",
      },
    ],
    [
      "EPP509",
      "another authority, and handshakes that end without a reason",
      {
        broken: all(holding(FROM_ANOTHER_CA), logging(2, "[tls] error: unexpected EOF", NO_UPSTREAM)),
        severity: "error",
        says: "unexpected EOF",
      },
    ],
    [
      "EPP510",
      "under F5's controller",
      {
        given: { vendor: "f5" },
        broken: (scene) =>
          scene.add(deployment("f5-cert-manager", { name: "main", image: "manager" }, "f5-utils")),
        says: "f5-utils/f5-cert-manager",
      },
    ],
    [
      "EPP511",
      "mended after the sidecar started",
      { broken: all(alert("unknown ca"), rewritten), severity: "error", says: "rollout restart" },
    ],
    ["EPP511", "renewed while the old one works", { broken: rewritten, severity: "info" }],
    [
      "EPP511",
      "created after the pod turned forwarding off",
      {
        broken: ({ logs }) => Object.assign(logs, { "fluentd-check": "nothing is sent to fluentd" }),
        severity: "error",
      },
    ],
    [
      "EPP512",
      "an alert in the log",
      {
        broken: all(holding(FROM_ANOTHER_CA), alert("unknown ca")),
        says: ["alert unknown ca", "not the authority in ca.crt"],
      },
    ],
    [
      "EPP512",
      "an alert that only the probe sees",
      {
        healthy: probed("accepted"),
        broken: all(probed("refused"), logging(2, "[tls] error: unexpected EOF", LOST)),
        says: ["it was refused", "unexpected EOF"],
      },
    ],
    ["EPP512", "a hang-up after the handshake", { broken: probed("closed") }],
    [
      "EPP513",
      "an unknown authority, in the log",
      {
        broken: logging(
          2,
          "[tls] certificate verification failed, reason: self-signed certificate in certificate chain (X509 code: 19)",
          NO_UPSTREAM,
        ),
        says: "CA_CRT",
      },
    ],
    [
      "EPP513",
      "an expired server",
      { broken: probed("accepted", { distrust: "CERT_HAS_EXPIRED" }), says: "renew fluentd's certificate" },
    ],
    [
      "EPP513",
      "another name",
      {
        broken: probed("accepted", {
          namesHost: false,
          certificate: { subject: "CN=fluentd", issuer: "CN=ca", names: ["*.logs", "fluentd.logs.svc"] },
        }),
        says: [
          "does not name fluentd.logs",
          "it names *.logs, fluentd.logs.svc",
          '"host":"fluentd.logs.svc"',
        ],
      },
    ],
    [
      "EPP514",
      "chunks are lost",
      {
        healthy: logging(2, NO_UPSTREAM, "[engine] flush chunk '1-17.flb' succeeded at retry 2"),
        broken: logging(2, NO_UPSTREAM, LOST),
        says: ["no upstream connections", "--probe"],
      },
    ],
    [
      "EPP514",
      "a failure long ago",
      {
        healthy: ({ logs }) =>
          Object.assign(logs, {
            "fluent-bit": `${minutesAgo(1)} {"msg":"the picker says: no upstream connections"}`,
          }),
        broken: logging(50, NO_UPSTREAM, LOST),
        severity: "info",
      },
    ],
    ["EPP514", "a fluentd without TLS", { broken: probed("not-tls", null), says: "<transport tls>" }],
  ].map(from),
);

const ENDING = await identity("soon", dates("2025-03-05", "2026-03-05"));

test.each([
  ["no ca.crt", without("ca.crt"), alert("unknown ca"), ["EPP512", "EPP504"]],
  ["an expired authority", holding({ "ca.crt": EXPIRED["ca.crt"] }), probed("refused"), ["EPP507", "EPP512"]],
  ["a certificate about to expire", holding(ENDING), alert("unknown ca"), ["EPP512", "EPP507"]],
  ["a certificate about to expire", holding(ENDING), logging(2, "[tls] error", LOST), ["EPP514", "EPP507"]],
  [
    "an expired certificate",
    holding({ ...EXPIRED, "ca.crt": GOOD["ca.crt"] }),
    probed("refused", { distrust: "CERT_HAS_EXPIRED" }),
    ["EPP507", "EPP513"],
  ],
])("%s does not hide a failure that it cannot cause", async (_, fault, failure, codes) => {
  const scene = new Scene({ spec: forwarding() });
  await all(fault, failure)(Object.assign(scene, { secret: scene.addSecret("mtls", { ...GOOD }) }));
  expect(alarms(scene.diagnose()).map(({ code }) => code)).toEqual(codes);
});

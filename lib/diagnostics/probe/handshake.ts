import { isIP } from "node:net";
import { checkServerIdentity, connect } from "node:tls";
import { encode } from "@msgpack/msgpack";
import type { Handshake, ServerIdentity } from "../snapshot/probe-results.ts";
import { describeCertificate } from "../snapshot/secret-facts.ts";

export interface TlsTarget {
  address: string;
  port: number;
  /** The name that the sidecar dials, which a tunnel hides. */
  name: string;
}

export interface TlsCredentials {
  cert: string;
  key: string;
  ca?: string;
}

/** In fluentd's forward protocol: no records, and a request to acknowledge them. */
const EMPTY_BATCH = encode(["kubectl-epp.probe", [], { chunk: "a3ViZWN0bC1lcHAucHJvYmU=" }]);

const CERTIFICATE_ALERT = /ALERT_(UNKNOWN_CA|ACCESS_DENIED|DECRYPT_ERROR|\w*CERTIFICATE\w*)/;
const PLAIN_TEXT = /WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/;

/**
 * Connects as the sidecar would. Under TLS 1.3 the handshake ends before the server has judged the client's
 * certificate, so success is an answer to something sent afterwards. Rejects if nothing can be reached.
 */
export function handshake(
  { address, port, name }: TlsTarget,
  credentials: TlsCredentials,
  timeoutMs = 5000,
): Promise<Handshake> {
  const { promise, resolve, reject } = Promise.withResolvers<Handshake>();
  // The server is judged here and not by the library, so that one attempt shows the faults of both sides.
  const socket = connect({
    host: address,
    port,
    servername: isIP(name) ? undefined : name,
    ...credentials,
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  let isConnected = false;
  let server: ServerIdentity | undefined;
  let protocol = "";

  const hangUp = (): void =>
    resolve({
      state: "closed",
      server,
      detail: `it closed the connection ${server ? "right after" : "during"} the handshake`,
    });
  const timer = setTimeout(() => {
    if (server)
      resolve({ state: "accepted", server, detail: `${protocol}, no refusal within ${timeoutMs / 1000}s` });
    else if (isConnected) resolve({ state: "not-tls", detail: "it did not answer a TLS handshake" });
    else reject(new Error("no answer in time"));
  }, timeoutMs);

  socket.on("connect", () => {
    isConnected = true;
  });
  socket.on("secureConnect", () => {
    const certificate = socket.getPeerX509Certificate();
    protocol = socket.getProtocol() ?? "TLS";
    server = {
      certificate: certificate && describeCertificate(certificate),
      distrust: socket.authorized ? undefined : String(socket.authorizationError),
      namesHost: !checkServerIdentity(name, socket.getPeerCertificate()),
    };
    socket.write(EMPTY_BATCH);
  });
  socket.on(
    "data",
    () => server && resolve({ state: "accepted", server, detail: `${protocol}, and it answered` }),
  );
  socket.on("error", (error: NodeJS.ErrnoException) => {
    const code = error.code ?? "";
    const alert = code
      .replace(/^.*ALERT_/, "")
      .replaceAll("_", " ")
      .toLowerCase();
    if (CERTIFICATE_ALERT.test(code))
      resolve({ state: "refused", server, detail: `it sent the alert "${alert}"` });
    else if (code.includes("ALERT_"))
      resolve({ state: "closed", server, detail: `it sent the alert "${alert}"` });
    else if (PLAIN_TEXT.test(code)) resolve({ state: "not-tls", detail: "its answer is not TLS" });
    else if (isConnected) hangUp();
    else reject(error);
  });
  socket.on("close", hangUp);
  return promise.finally(() => {
    clearTimeout(timer);
    socket.destroy();
  });
}

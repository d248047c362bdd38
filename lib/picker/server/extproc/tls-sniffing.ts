import { createServer, type Server, type Socket } from "node:net";
import { createServer as createTlsServer, type Server as TlsServer } from "node:tls";
import { messageOf } from "../../../core/failure.ts";

export interface KeyPair {
  cert: string;
  key: string;
}

export type Rejection = "plaintext" | "handshake";

export interface TlsSniffingOptions {
  /** Asked at each TLS connection. It returns the same object for as long as the certificate stays. */
  keyPair(): Promise<KeyPair>;
  requireTls: boolean;
  /** Asks clients for a certificate from these authorities. Each method decides whether it needs one. */
  clientCa?: string;
  onRejected(reason: Rejection, peer: string | undefined, detail?: string): void;
}

/** The first byte of a TLS connection. Plaintext HTTP/2 begins with "PRI". */
const TLS_HANDSHAKE = 0x16;
const HANDSHAKE_MS = 10_000;
const MAX_CONNECTIONS = 10_000;

/**
 * One port for plaintext and TLS, told apart by the first byte. A plaintext socket is handed on as it is,
 * so nothing stands between it and HTTP/2 afterwards.
 */
export function tlsSniffingServer(options: TlsSniffingOptions, admit: (socket: Socket) => void): Server {
  const tlsServers = new WeakMap<KeyPair, TlsServer>();

  async function admitSecurely(socket: Socket): Promise<void> {
    const pair = await options.keyPair();
    const { clientCa: ca } = options;
    const clients = ca ? { ca, requestCert: true, rejectUnauthorized: false } : {};
    const tlsServer = tlsServers.getOrInsertComputed(pair, () =>
      createTlsServer(
        { ...pair, ...clients, ALPNProtocols: ["h2"], handshakeTimeout: HANDSHAKE_MS },
        admit,
      ).on("tlsClientError", (error, secured) => {
        options.onRejected("handshake", secured.remoteAddress, error.message);
        secured.destroy();
      }),
    );
    if (!socket.destroyed) tlsServer.emit("connection", socket);
  }

  const server = createServer({ noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 }, (socket) => {
    const silence = setTimeout(() => socket.destroy(), HANDSHAKE_MS).unref();
    const reject = (reason: Rejection, detail?: string): void => {
      options.onRejected(reason, socket.remoteAddress, detail);
      socket.destroy();
    };
    socket.on("error", () => socket.destroy());
    socket.once("data", (greeting: Buffer) => {
      clearTimeout(silence);
      socket.pause().unshift(greeting);
      if (greeting[0] === TLS_HANDSHAKE)
        admitSecurely(socket).catch((error) => reject("handshake", messageOf(error)));
      else if (options.requireTls) reject("plaintext");
      else admit(socket);
    });
  });
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}

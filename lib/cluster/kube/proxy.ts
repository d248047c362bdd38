import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { pipeline } from "node:stream";
import { isLoopback } from "../../core/address.ts";
import { CannotRun } from "../../core/failure.ts";

const SOCKS_PORT = 1080;

/** The `proxy` option of `fetch`. */
export type ProxyChoice = { url: string; respectNoProxy: boolean } | false;

/** As in kubectl: `proxy-url` always applies; the environment applies unless the server is local or in NO_PROXY. */
export async function proxyFor(server: URL, proxyUrl: string | undefined): Promise<ProxyChoice> {
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const inherited = isLoopback(server.hostname)
    ? undefined
    : process.env[variable] || process.env[variable.toLowerCase()];
  const given = proxyUrl ?? inherited;
  if (!given) return false;

  const proxy = URL.parse(given.includes("://") ? given : `http://${given}`);
  // The URL is not quoted, since it may hold a password.
  if (!proxy || !/^(https?|socks5h?):$/.test(proxy.protocol))
    throw new CannotRun(
      `${proxyUrl ? "the kubeconfig's proxy-url" : variable} is not an http, https or socks5 URL; fix it`,
    );
  const url = proxy.protocol.startsWith("socks") ? await bridgeToSocks(proxy, server) : proxy.href;
  return { url, respectNoProxy: !proxyUrl };
}

/** `fetch` speaks only to HTTP proxies, so this is one on loopback, which leads nowhere but to the server. */
async function bridgeToSocks({ hostname, port, username, password }: URL, server: URL): Promise<string> {
  const { SocksClient } = await import("socks");
  const bare = (host: string): string => host.replace(/^\[|\]$/g, "");
  const proxy = {
    type: 5 as const,
    host: bare(hostname),
    port: Number(port || SOCKS_PORT),
    userId: decodeURIComponent(username),
    password: decodeURIComponent(password),
  };
  const isTls = server.protocol === "https:";
  const destination = { host: bare(server.hostname), port: Number(server.port || (isTls ? 443 : 80)) };

  const bridge = createServer(async (local) => {
    local.on("error", () => {});
    try {
      // Plain HTTP needs no tunnel: the request is passed on as it is.
      if (isTls) await once(local, "data");
      const { socket } = await SocksClient.createConnection({ command: "connect", proxy, destination });
      if (isTls) local.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(local, socket, local, () => {});
    } catch {
      local.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    }
  });
  await once(bridge.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(bridge.address() as AddressInfo).port}`;
}

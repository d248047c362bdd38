import { unescape as percentDecoded } from "node:querystring";

export interface NatsServer {
  /** `HOST:PORT` without credentials, so it can be printed. */
  address: string;
  login: { user?: string; pass?: string; token?: string; tls?: object };
}

const SCHEME = /^(\w+):\/\//;

/** Undefined if it is not one server's URL. */
export function parseNatsUrl(text: string): NatsServer | undefined {
  const scheme = SCHEME.exec(text.trim())?.[1]?.toLowerCase() ?? "nats";
  const rest = text.trim().replace(SCHEME, "");
  // Passwords are pasted with their # / ? and @ unescaped, which a URL parser would take for the host.
  const at = rest.lastIndexOf("@");
  const url = URL.parse(`nats://${rest.slice(at + 1)}`);
  if (!url?.hostname || url.hostname.includes(",") || !["nats", "tls"].includes(scheme)) return undefined;

  const [user, ...pass] =
    at < 0
      ? []
      : rest
          .slice(0, at)
          .split(":")
          .map((part) => percentDecoded(part));
  const credentials = pass.length > 0 ? { user, pass: pass.join(":") } : { token: user };
  return {
    address: `${url.hostname}:${url.port || 4222}`,
    login: scheme === "tls" ? { ...credentials, tls: {} } : credentials,
  };
}

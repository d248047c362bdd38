import { isIPv4, isIPv6 } from "node:net";

export function joinAddress(host: string, port: number): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Splits `IP:PORT` or `[IPv6]:PORT`. Names are refused, because a gateway does not resolve them. */
export function splitAddress(address: string): { ip: string; port: number } | undefined {
  const [, v6, v4 = "", digits] = /^(?:\[(.+)\]|([^:]+)):(\d{1,5})$/.exec(address) ?? [];
  const port = Number(digits);
  const wellFormed = (v6 ? isIPv6(v6) : isIPv4(v4)) && port >= 1 && port <= 65535;
  return wellFormed ? { ip: v6 ?? v4, port } : undefined;
}

/** Takes a name or an address, which may be in brackets. */
export function isLoopback(host: string): boolean {
  // A URL gives each address one spelling.
  const { hostname = "" } = URL.parse(`http://${isIPv6(host) ? `[${host}]` : host}`) ?? {};
  return /^(localhost|127(\.\d+){3}|\[::1\]|\[::ffff:7f\w\w:\w+\])$/.test(hostname);
}

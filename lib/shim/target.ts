import { BlockList, isIP } from "node:net";
import { joinAddress } from "../picker/address.ts";

const HOST_NAME = /^[a-z0-9_]([a-z0-9_.-]{0,252})$/i;

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

export function isLoopback(host: string): boolean {
  const version = isIP(host);
  return version === 0 ? host === "localhost" : loopback.check(host, version === 4 ? "ipv4" : "ipv6");
}

/** `HOST:PORT`, or undefined if either part is anything more than a host or a port. */
export function targetOf(host: string, port: string): string | undefined {
  const bare = host.replace(/^\[(.*)\]$/, "$1");
  if (!(isIP(bare) || HOST_NAME.test(host)) || !/^\d+$/.test(port) || Number(port) === 0) return undefined;
  const target = joinAddress(bare, Number(port));
  return URL.canParse(`http://${target}`) ? target : undefined;
}

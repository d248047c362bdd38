import { isIP } from "node:net";
import { joinAddress } from "../../../core/address.ts";

const HOST_NAME = /^[a-z0-9_]([a-z0-9_.-]{0,252})$/i;

/** `HOST:PORT`, or undefined if either part is anything more than a host or a port. */
export function targetOf(host: string, port: string): string | undefined {
  const bare = host.replace(/^\[(.*)\]$/, "$1");
  if (!(isIP(bare) || HOST_NAME.test(host)) || !/^\d+$/.test(port) || Number(port) === 0) return undefined;
  const target = joinAddress(bare, Number(port));
  return URL.canParse(`http://${target}`) ? target : undefined;
}

// Model servers as people write them down, before their names are resolved.
import { isIP } from "node:net";
import { joinAddress } from "../../core/address.ts";
import { Invalid } from "../../core/failure.ts";
import { excerpt } from "../../core/words.ts";
import type { EndpointSpec } from "./endpoint.ts";

export const MAX_TARGETS = 10_000;
const EXAMPLES = "such as gpu1:8000, 10.0.0.7:8000, [fd00::7]:8000 or https://llm.example.com";
const PORT_PARAMETERS = new Map([
  ["metrics-port", "metricsPort"],
  ["events-port", "eventsPort"],
]);

export interface Target extends Pick<EndpointSpec, "metricsPort" | "eventsPort"> {
  /** A name, or an IP address without brackets. */
  hostname: string;
  port: number;
  tls: boolean;
}

/** Entries are separated by commas or white space, and `#` starts a comment. */
export function parseTargets(text: string): Target[] {
  const entries = text
    .replace(/#[^\r\n]*/g, "")
    .split(/[\s,]+/)
    .filter(Boolean);
  if (entries.length > MAX_TARGETS)
    throw new Invalid(`there are over ${MAX_TARGETS} endpoints; split the pool`);
  return entries.map(parseTarget);
}

function parseTarget(entry: string): Target {
  // Checked first, so that no message repeats a password.
  if (entry.includes("@"))
    throw new Invalid("an endpoint holds a user or a password; leave it out, and set EPP_ENGINE_API_KEY");
  const refuse = (advice: string): never => {
    throw new Invalid(`"${excerpt(entry.replace(/\?.*/, "?…"), 100)}" is not an endpoint; ${advice}`);
  };
  const hasScheme = entry.includes("://");
  const url = URL.parse(hasScheme ? entry : `http://${entry}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.port === "0" || !/^[\w.[\]:-]+$/.test(url.hostname))
    return refuse(`use HOST:PORT or a URL, ${EXAMPLES}`);
  if (!hasScheme && !/^[^/?]*:\d+($|[/?])/.test(entry)) refuse(`add its port, ${EXAMPLES}`);
  // OpenAI's clients take a base URL that ends in /v1, so people have that one at hand.
  if (!/^\/(v1\/?)?$/.test(url.pathname)) refuse("leave out the path, which each request brings");

  const tls = url.protocol === "https:";
  const ports = [...url.searchParams].map(([name, value]) => {
    const isPort = /^\d+$/.test(value) && Number(value) >= 1 && Number(value) <= 65535;
    const field = isPort && PORT_PARAMETERS.get(name);
    return field
      ? [field, Number(value)]
      : refuse("after ? it takes only metrics-port=PORT and events-port=PORT");
  });
  return {
    hostname: url.hostname.replace(/^\[(.*)\]$/, "$1"),
    port: Number(url.port || (tls ? 443 : 80)),
    tls,
    ...Object.fromEntries(ports),
  };
}

/** One endpoint for each address, as a headless Service has many. */
export function endpointsOf({ hostname, port, ...rest }: Target, ips: readonly string[]): EndpointSpec[] {
  const name = joinAddress(hostname, port);
  if (isIP(hostname)) return [{ ...rest, address: name }];
  const host = port === (rest.tls ? 443 : 80) ? hostname : name;
  // The name must not depend on the number of addresses, or scaling would make strangers of the others.
  return ips.map((ip) => ({ ...rest, address: joinAddress(ip, port), host, name: `${name}/${ip}` }));
}

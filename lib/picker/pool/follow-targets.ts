import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { joinAddress } from "../../core/address.ts";
import { CannotRun, Invalid, messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import type { EndpointSpec } from "./endpoint.ts";
import { endpointsOf, parseTargets, type Target } from "./targets.ts";

/** The file is read again and not watched, because editors and ConfigMaps replace a file instead of changing it. */
const READ_MS = 1000;
/** Shorter follows a moved server sooner, for more DNS queries. */
const RESOLVE_MS = 5000;
/** A slow resolver delays the other endpoints by no more than this. */
const RESOLVE_WAIT_MS = 2000;
const MAX_FILE_BYTES = 2 ** 20;

export interface TargetOptions {
  list?: string;
  file?: string;
  logger: Logger;
  signal: AbortSignal;
  /** `unresolved` has the names that have never had an address. */
  onEndpoints(endpoints: EndpointSpec[], unresolved: string[]): void;
  resolve?(target: Target): Promise<string[]>;
}

interface Resolution {
  ips: string[];
  dueAt: number;
  hasFailed?: boolean;
}

/**
 * Reports the endpoints now and whenever they change. Bad input throws only at the start: later, a broken
 * file or a failed lookup leaves the last good endpoints in service.
 */
export async function followTargets(options: TargetOptions): Promise<void> {
  const { list = "", file, logger, signal, onEndpoints, resolve = addressesOf } = options;
  const fixed = parseTargets(list);
  let listed = file ? await readTargets(file) : [];
  let resolutions = new Map<string, Resolution>();
  let reported: string | undefined;
  let complaint: string | undefined;

  async function reread(path: string): Promise<void> {
    try {
      const targets = await readTargets(path);
      // A file is empty for a moment while it is being written.
      if (targets.length === 0 && listed.length > 0) throw new Invalid(`${path} names no endpoint`);
      listed = targets;
      complaint = undefined;
    } catch (error) {
      if (complaint !== messageOf(error))
        logger.warn({ error: messageOf(error) }, "cannot use the endpoints file, so the last list stays");
      complaint = messageOf(error);
    }
  }

  async function refresh(target: Target, resolution: Resolution): Promise<void> {
    if (isIP(target.hostname) || performance.now() < resolution.dueAt) return;
    resolution.dueAt = Number.POSITIVE_INFINITY;
    try {
      resolution.ips = (await resolve(target)).sort();
      resolution.hasFailed = false;
    } catch (error) {
      const fields = { host: target.hostname, error: messageOf(error) };
      if (!resolution.hasFailed) logger.warn(fields, "cannot resolve an endpoint's name; check its spelling");
      resolution.hasFailed = true;
    }
    resolution.dueAt = performance.now() + (resolution.hasFailed ? READ_MS : RESOLVE_MS);
  }

  async function report(): Promise<void> {
    const targets = new Map(
      [...fixed, ...listed].map((each) => [joinAddress(each.hostname, each.port), each]),
    );
    resolutions = new Map(
      targets.keys().map((name) => [name, resolutions.get(name) ?? { ips: [], dueAt: 0 }]),
    );
    const each = [...targets].map(([name, target]) => ({
      name,
      target,
      resolution: resolutions.get(name) as Resolution,
    }));
    await Promise.race([
      Promise.all(each.map(({ target, resolution }) => refresh(target, resolution))),
      sleep(RESOLVE_WAIT_MS, undefined, { ref: false }),
    ]);
    const found = each.map(({ name, target, resolution }) => ({
      name,
      specs: endpointsOf(target, resolution.ips),
    }));
    const fingerprint = JSON.stringify(found);
    if (fingerprint === reported || signal.aborted) return;
    reported = fingerprint;
    onEndpoints(
      found.flatMap(({ specs }) => specs),
      found.flatMap(({ name, specs }) => (specs.length === 0 ? name : [])),
    );
  }

  async function follow(): Promise<void> {
    while (await sleep(READ_MS, true, { signal, ref: false }).catch(() => false)) {
      if (file) await reread(file);
      await report();
    }
  }

  await report();
  if (file || fixed.some(({ hostname }) => !isIP(hostname))) void follow();
}

async function readTargets(path: string): Promise<Target[]> {
  const file = Bun.file(path);
  if (file.size > MAX_FILE_BYTES && Number.isFinite(file.size))
    throw new Invalid(`${path} is over 1 MiB; name a list of endpoints`);
  const text = await file.text().catch((error) => {
    throw new CannotRun(`cannot read ${path} (${error.code}); name a file with one endpoint on each line`);
  });
  try {
    return parseTargets(text);
  } catch (error) {
    throw new Invalid(`${path}: ${messageOf(error)}`);
  }
}

/** A name with both kinds of address, such as localhost, is one server. IPv6 is used if only that answers. */
async function addressesOf({ hostname, port }: Target): Promise<string[]> {
  const found = await lookup(hostname, { all: true });
  const [v4 = [], v6 = []] = [4, 6].map((wanted) => [
    ...new Set(found.flatMap(({ family, address }) => (family === wanted ? address : []))),
  ]);
  if (!v4[0] || !v6[0]) return [...v4, ...v6];
  return !(await accepts(v4[0], port)) && (await accepts(v6[0], port)) ? v6 : v4;
}

function accepts(hostname: string, port: number): Promise<boolean> {
  const connected = Bun.connect({
    hostname,
    port,
    socket: { open: (socket) => void socket.end(), data() {} },
  });
  return Promise.race([connected.then(Boolean, () => false), sleep(READ_MS, false, { ref: false })]);
}

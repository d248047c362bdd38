import { join } from "node:path";
import { linesOf } from "../../lib/core/streams.ts";
import type { Pace } from "./engines.ts";

export interface Engines extends Disposable {
  addresses: string[];
  setPace(pace: Pace): Promise<unknown>;
  openStreams(): Promise<number>;
}

/** Each pod has an address of loopback, so call `isolate` first. */
export function podAddresses(count: number): string[] {
  return Array.from({ length: count }, (_, pod) => `127.1.0.${pod + 1}:8000`);
}

export async function startEngines(count: number): Promise<Engines> {
  const addresses = podAddresses(count);
  const child = Bun.spawn([process.execPath, join(import.meta.dir, "engines.ts"), ...addresses], {
    stdin: "pipe",
  });
  await linesOf(new Response(child.stdout)).next();
  const url = `http://${addresses[0]}`;
  return {
    addresses,
    setPace: (pace) => fetch(`${url}/pace`, { method: "POST", body: JSON.stringify(pace) }),
    openStreams: async () => Number(await (await fetch(`${url}/open`)).text()),
    [Symbol.dispose]: () => child.kill(),
  };
}

/** Sends a chat, and reads its whole answer. Anything but a complete one throws. */
export async function timeToFirstChunk(url: string, body: string | Uint8Array): Promise<number> {
  const sentAt = performance.now();
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body });
  let firstAt: number | undefined;
  let last: Uint8Array = new Uint8Array();
  for await (last of response.body ?? []) firstAt ??= performance.now();
  if (firstAt === undefined || !Buffer.from(last).includes("[DONE]"))
    throw new Error(`${url} answered ${response.status}: ${Buffer.from(last)}`);
  return firstAt - sentAt;
}

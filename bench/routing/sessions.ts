// Claude Code sessions, in the format of the traces of callanjfox/kv-cache-tester.
import { join } from "node:path";
import { z } from "zod";
import { MOONCAKE_BLOCK as BLOCK } from "../../lib/simulation/replay/mooncake.ts";
import { type Trace, type TracedRequest, traceOf } from "../../lib/simulation/replay/trace.ts";
import { seeded } from "../../lib/simulation/simulator/text.ts";

const WINDOW_MS = 3_600_000;
/** Llama 3.1 would refuse far shorter prompts, but two of these still fit in the simulated cache. */
const MAX_PROMPT_TOKENS = 480_000;

const turn = z.object({ t: z.number(), in: z.int(), out: z.int(), hash_ids: z.array(z.int()) });
/** A subagent's requests are nested, and are left out. */
const session = z.object({ block_size: z.int(), requests: z.array(turn.optional().catch(undefined)) });

/** Each session starts at a random time in one hour, and is cut off at its end. Sessions share no block. */
export async function readSessions(folder: string, seed: string): Promise<Trace> {
  const random = seeded(seed);
  const requests: TracedRequest[] = [];
  for (const file of [...new Bun.Glob("*.json").scanSync(folder)].sort()) {
    const { block_size, requests: turns } = session.parse(await Bun.file(join(folder, file)).json());
    const startsAt = WINDOW_MS * random();
    const idsPerBlock = BLOCK / block_size;
    for (const each of turns) {
      const at = startsAt + 1000 * (each?.t ?? 0);
      if (!each || at > WINDOW_MS || each.in > MAX_PROMPT_TOKENS) continue;
      const blockNames = Array.from(
        { length: Math.floor(each.hash_ids.length / idsPerBlock) },
        (_, block) => `${file} ${each.hash_ids[(block + 1) * idsPerBlock - 1]}`,
      );
      requests.push({ at, promptTokens: each.in, outputTokens: each.out, blockNames });
    }
  }
  return traceOf(requests, BLOCK);
}

import { z } from "zod";
import { Invalid, messageOf } from "../../lib/core/failure.ts";
import { formatProblem } from "../../lib/core/schema/problem.ts";
import { validate } from "../../lib/core/schema/validate.ts";
import { seeded } from "../../lib/simulation/simulator/text.ts";
import { TRACE_BLOCK } from "./engine-model.ts";

const MAX_TOKENS = 2 ** 24;

/** A line of a trace in Mooncake's format. Equal leading ids mean an equal prefix. */
const line = z.object({
  timestamp: z.number().min(0),
  input_length: z.int().min(1).max(MAX_TOKENS),
  output_length: z.int().min(0).max(MAX_TOKENS),
  hash_ids: z.array(z.number()),
});

export type Arrival = z.output<typeof line>;

/** In order of arrival. */
export async function readTrace(file: string): Promise<Arrival[]> {
  const text = await Bun.file(file)
    .text()
    .catch((error) => {
      throw new Invalid(`cannot read the trace: ${messageOf(error)}`);
    });
  const arrivals = text.split("\n").flatMap((json, index) => {
    if (json.trim() === "") return [];
    const where = `${file}:${index + 1}`;
    const checked = validate(line, parse(json, where));
    if (checked.ok) return checked.value;
    throw new Invalid(`${where}: ${checked.problems.map(formatProblem).join("; ")}`);
  });
  if (arrivals.length === 0) throw new Invalid(`${file} has no requests`);
  return arrivals.sort((a, b) => a.timestamp - b.timestamp);
}

/** Delays each request by up to `ms`, for a trace whose coarse clock makes many arrive at once. */
export function spread(arrivals: readonly Arrival[], ms: number): Arrival[] {
  const random = seeded("spread");
  return arrivals
    .map((arrival) => ({ ...arrival, timestamp: arrival.timestamp + ms * random() }))
    .sort((a, b) => a.timestamp - b.timestamp);
}

function parse(json: string, where: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new Invalid(`${where}: not JSON; a trace has one request on each line`);
  }
}

/** Tokens that are equal exactly where the trace's ids are. A block with no id is shared with nothing. */
export function tokensOf({ input_length, hash_ids }: Arrival, serial: number): Uint32Array {
  const tokens = new Uint32Array(input_length);
  for (let block = 0; block * TRACE_BLOCK + 3 <= input_length; block++) {
    const id = hash_ids[block];
    tokens.set(id === undefined ? [0, 0, serial + 1] : [id, id / 2 ** 32, 0], block * TRACE_BLOCK);
  }
  return tokens;
}

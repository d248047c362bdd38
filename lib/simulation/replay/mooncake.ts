import { z } from "zod";
import { Invalid, messageOf } from "../../core/failure.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import { type Trace, type TracedRequest, traceOf } from "./trace.ts";

/** The tokens that each of a trace's `hash_ids` stands for. */
export const MOONCAKE_BLOCK = 512;
const MAX_TOKENS = 2 ** 24;

const line = z.object({
  timestamp: z.number().min(0),
  input_length: z.int().min(1).max(MAX_TOKENS),
  output_length: z.int().min(0).max(MAX_TOKENS),
  hash_ids: z.array(z.number()),
});

export async function readMooncake(file: string): Promise<Trace> {
  const text = await Bun.file(file)
    .text()
    .catch((error) => {
      throw new Invalid(`cannot read the trace: ${messageOf(error)}`);
    });
  const requests = text.split("\n").flatMap((json, index): TracedRequest[] => {
    if (json.trim() === "") return [];
    const where = `${file}:${index + 1}`;
    const checked = validate(line, parse(json, where));
    if (!checked.ok) throw new Invalid(`${where}: ${checked.problems.map(formatProblem).join("; ")}`);
    const { timestamp, input_length, output_length, hash_ids } = checked.value;
    return [{ at: timestamp, promptTokens: input_length, outputTokens: output_length, blockNames: hash_ids }];
  });
  if (requests.length === 0) throw new Invalid(`${file} has no requests`);
  return traceOf(requests, MOONCAKE_BLOCK);
}

function parse(json: string, where: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new Invalid(`${where}: not JSON; a trace has one request on each line`);
  }
}

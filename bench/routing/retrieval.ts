// Retrieval requests, in the format of flashserve/RAGPulse.
import { join } from "node:path";
import { z } from "zod";
import { MOONCAKE_BLOCK as BLOCK } from "../../lib/simulation/replay/mooncake.ts";
import { type Trace, type TracedRequest, traceOf } from "../../lib/simulation/replay/trace.ts";

/** The kinds of part, in the order of the trace's lists, as in its own replay. */
const PARTS = [
  { list: "sys_prompt", file: "1_sys_prompt", id: "sys_prompt_id" },
  { list: "passages_ids", file: "2_passages", id: "passage_id" },
  { list: "history", file: "3_history", id: "history_id" },
  { list: "web_search", file: "5_web_search", id: "web_search_id" },
  { list: "user_input", file: "4_user_input", id: "user_input_id" },
] as const;

const part = z.record(z.string(), z.int());
const request = z.object({
  timestamp: z.coerce.number(),
  output_length: z.int(),
  hash_ids: z.record(z.string(), z.array(z.int())),
});

export async function readRetrieval(folder: string): Promise<Trace> {
  const read = async <T>(name: string, line: z.ZodType<T>): Promise<T[]> =>
    z.array(line).parse(Bun.JSONL.parse(await Bun.file(join(folder, `${name}.jsonl`)).text()));
  const lengths = new Map<number | undefined, number | undefined>();
  for (const { file, id } of PARTS)
    for (const each of await read(file, part)) lengths.set(each[id], each.token_length);

  const requests = (await read("0_trace", request)).map((each): TracedRequest => {
    const blockNames: string[] = [];
    let promptTokens = 0;
    let name = "";
    for (const id of PARTS.flatMap(({ list }) => each.hash_ids[list] ?? [])) {
      promptTokens += lengths.get(id) ?? 0;
      name += ` ${id}`;
      // A block is named for the parts that begin in it.
      for (; (blockNames.length + 1) * BLOCK <= promptTokens; name = "") blockNames.push(name);
    }
    return { at: 1000 * each.timestamp, promptTokens, outputTokens: each.output_length, blockNames };
  });
  return traceOf(requests, BLOCK);
}

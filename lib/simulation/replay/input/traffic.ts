import { Invalid } from "../../../core/failure.ts";
import { percentile } from "../../../core/percentile.ts";
import { count, some } from "../../../core/words.ts";
import type { SizedRequest } from "./blocks.ts";
import { jsonLines } from "./json-lines.ts";
import {
  type Assumption,
  type LineOptions,
  type LoggedRequest,
  loggedRequest,
  type Omission,
} from "./logged-request.ts";

const MAX_REQUESTS = 500_000;
/** 512 MiB of keys, or two billion tokens of a recording. */
const MAX_BLOCKS = 2 ** 26;
const UNKNOWN_REPLY_TOKENS = 256;

export interface TrafficOptions extends LineOptions {
  /** Only the requests for these. */
  models?: readonly string[];
  /** For each reply whose length is not known. */
  outputTokens?: number;
}

export interface Traffic {
  /** In order of time. There is at least one. */
  requests: SizedRequest[];
  /** What was assumed or left out. */
  notes: string[];
}

type Remark = Assumption | Omission | "cut-short" | "dropped";

const REMARKS: Record<Remark, (lines: number) => string> = {
  failed: (lines) => `Left out ${count(lines, "request")} that failed or met a refusal.`,
  "no-prompt": (lines) => `Left out ${count(lines, "line")} with no prompt and no length of one.`,
  "cut-short": () => "Left out a last line that is cut short.",
  dropped: (lines) => `The picker could not write ${count(lines, "request")} to this file.`,
  "time-unit": () => "Times are read as milliseconds. If they are seconds, pass --time-unit s.",
  "prompt-length": (lines) => `The prompt's length is the picker's estimate for ${count(lines, "request")}.`,
  chunks: (lines) => `The reply's length is its number of chunks for ${count(lines, "request")}.`,
  "output-limit": (lines) =>
    `The reply's length is its max_tokens for ${count(lines, "request")}. If replies are shorter, pass --output-tokens.`,
  "no-prefix": (lines) =>
    `No prefix is known for ${count(lines, "request")}, which therefore never hit the cache. Record with --record.`,
  stages: (lines) =>
    `Another pod prefilled or encoded ${count(lines, "request")}. Here one pod does all of each.`,
};

/** Reads Mooncake traces, logs of requests and recordings. Several files are taken to share one clock. */
export async function readTraffic(files: readonly string[], options: TrafficOptions): Promise<Traffic> {
  const remarks = new Map<Remark, number>();
  const remark = (what: Remark, lines = 1): unknown => remarks.set(what, (remarks.get(what) ?? 0) + lines);
  const requests: LoggedRequest[] = [];
  const otherModels = new Set<string>();
  let blocks = 0;
  for (const file of new Set(files)) {
    for await (const { where, value } of jsonLines(file)) {
      if (!value) remark("cut-short");
      else if (typeof value.dropped === "number" && value.msg) remark("dropped", value.dropped);
      else {
        const request = at(where, () => loggedRequest(value, options));
        if (typeof request === "string") remark(request);
        else if (options.models?.includes(request.model) === false) otherModels.add(request.model);
        else {
          requests.push(request);
          blocks += request.keys.length;
        }
      }
      if (requests.length > MAX_REQUESTS || blocks > MAX_BLOCKS) {
        throw new Invalid(
          `${where}: more than ${MAX_REQUESTS} requests or ${MAX_BLOCKS} blocks; replay the busiest part, as cut by head or tail`,
        );
      }
    }
  }
  if (requests.length === 0) throw new Invalid(`${some(files)}: ${whyEmpty(remarks, otherModels)}`);
  if (!options.models) refuseSeveralPools(requests);

  for (const request of requests) {
    if (options.outputTokens && request.assumed.includes("output-limit"))
      request.outputTokens = Math.min(options.outputTokens, request.outputTokens as number);
    for (const each of request.assumed) if (each !== "output-limit" || !options.outputTokens) remark(each);
  }
  const notes = Array.from(remarks, ([what, lines]) => REMARKS[what](lines));
  const models = [...new Set(requests.map(({ model }) => model))];
  if (models.length > 1 && !options.models)
    notes.push(`One pool serves ${some(models)} here. To replay one model, pass --model.`);
  return { requests: withReplies(requests, options, notes).sort((a, b) => a.at - b.at), notes };
}

function at<T>(where: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof Invalid ? new Invalid(`${where}: ${error.message}`) : error;
  }
}

function whyEmpty(remarks: ReadonlyMap<Remark, number>, otherModels: ReadonlySet<string>): string {
  if (otherModels.size > 0) return `no request is for that --model; there are ${some([...otherModels], 10)}`;
  if (remarks.has("no-prompt"))
    return "no line has a prompt; give each a request's body, or input_length and hash_ids as in Mooncake's traces";
  return remarks.has("failed")
    ? "every request failed or was refused, so there is nothing to replay"
    : "no requests";
}

/** A proxy records all of its models in one file. Adapters and aliases share pods, and other models do not. */
function refuseSeveralPools(requests: readonly LoggedRequest[]): void {
  const byModel = Map.groupBy(
    requests.filter(({ measured }) => measured),
    ({ model }) => model,
  );
  const pods = [...byModel.values()]
    .sort((a, b) => b.length - a.length)
    .map((own) => new Set(own.map(({ measured }) => measured?.pod)));
  const [pool = new Set()] = pods;
  for (const others of pods) if (!others.isDisjointFrom(pool)) for (const pod of others) pool.add(pod);
  if (pods.some((others) => others.isDisjointFrom(pool))) {
    throw new Invalid(
      `the models ${some([...byModel.keys()], 10)} did not all share pods; pass --model for each model of one pool`,
    );
  }
}

function withReplies(
  requests: LoggedRequest[],
  { outputTokens }: TrafficOptions,
  notes: string[],
): SizedRequest[] {
  const known = requests.flatMap((request) => request.outputTokens ?? []);
  const typical = outputTokens ?? (known.length > 0 ? percentile(known, 50) : UNKNOWN_REPLY_TOKENS);
  if (known.length < requests.length && !outputTokens) {
    notes.push(
      `The reply's length is not known for ${count(requests.length - known.length, "request")}, and is taken as ${typical} tokens. To change that, pass --output-tokens.`,
    );
  }
  return requests.map((request) => ({
    ...request,
    outputTokens: Math.max(1, request.outputTokens ?? typical),
  }));
}

// What a request must carry for its engine, or for the sidecar or frontend in front of that.
import type { Stage } from "../scheduler/plugin.ts";
import { membersIn } from "./json-bytes.ts";

export interface WorkerTarget {
  address: string;
  /** Dynamo's id for the worker, in decimal. */
  workerId: string;
  /** The data-parallel rank that is to take the request, if there is one. */
  rank: number | undefined;
  /** All the ranks behind the address, if there are several and the picker knows them. */
  ranks?: readonly number[];
}

type Targets = { destination: WorkerTarget } & Partial<Record<Stage, WorkerTarget>>;

interface Instructions {
  headers: Record<string, string>;
  /** Top-level fields of the body, as JSON text. */
  fields: Record<string, string>;
}

/** Fields of `nvext` that are stripped, because a client could choose its own worker with them. */
const NVEXT_ROUTING = [
  "backend_instance_id",
  "decode_worker_id",
  "prefill_worker_id",
  "dp_rank",
  "prefill_dp_rank",
];

/** For vLLM or SGLang, and for llm-d's sidecar in front of either. */
export function forSidecar({ destination, prefill, encode }: Targets): Instructions {
  const headers: Instructions["headers"] = {};
  const { rank = -1, ranks = [] } = prefill ?? destination;
  // A server counts the ranks that it fronts from 0. The sidecar sends one header to every stage, so it must suit all.
  const position = ranks.indexOf(rank);
  if (position >= 0 && [destination, encode].every((each) => !each || each.ranks?.length === ranks.length))
    headers["x-data-parallel-rank"] = String(position);
  if (prefill) headers["x-prefiller-host-port"] = prefill.address;
  if (encode) headers["x-encoder-hosts-ports"] = encode.address;
  return { headers, fields: {} };
}

/** Dynamo's releases differ in which header or field they read, so all are given. */
export function forDynamo({ destination, prefill }: Targets, body: Buffer | undefined): Instructions {
  const headers: Instructions["headers"] = {
    "x-dynamo-routing-mode": prefill ? "disaggregated" : "aggregated",
  };
  for (const [name, value] of Object.entries({
    "worker-instance-id": destination.workerId,
    "dp-rank": destination.rank,
    "prefill-instance-id": prefill?.workerId,
    "prefill-dp-rank": prefill?.rank,
  })) {
    if (value !== undefined) headers[`x-dynamo-${name}`] = headers[`x-${name}`] = String(value);
  }
  if (!body) return { headers, fields: {} };

  // A worker id has up to 64 bits, and so may the client's values, so none passes through a number.
  const kept = [...membersIn(membersIn(body).get("nvext"))]
    .filter(([name]) => !NVEXT_ROUTING.includes(name))
    .map(([name, value]) => `${JSON.stringify(name)}:${value}`);
  const members = [...kept, `"decode_worker_id":${destination.workerId}`];
  if (prefill) members.push(`"prefill_worker_id":${prefill.workerId}`);
  return { headers, fields: { nvext: `{${members.join(",")}}` } };
}

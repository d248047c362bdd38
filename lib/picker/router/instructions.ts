// What a request must carry for the sidecar or frontend in front of its engine.
import { isObject, type JsonObject } from "../../core/json.ts";
import type { Stage } from "../scheduler/plugin.ts";

export interface WorkerTarget {
  address: string;
  /** Dynamo's id for the worker, in decimal. */
  workerId: string;
  /** The data-parallel rank that holds the prompt, if one does. */
  rank: number | undefined;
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

/** For llm-d's sidecar, in front of vLLM or SGLang. */
export function forSidecar({ prefill, encode }: Targets): Instructions {
  const headers: Instructions["headers"] = {};
  if (prefill) headers["x-prefiller-host-port"] = prefill.address;
  if (encode) headers["x-encoder-hosts-ports"] = encode.address;
  return { headers, fields: {} };
}

/** Dynamo's releases differ in which header or field they read, so all are given. */
export function forDynamo({ destination, prefill }: Targets, body: JsonObject | undefined): Instructions {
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

  const kept = Object.entries(isObject(body.nvext) ? body.nvext : {})
    .filter(([name]) => !NVEXT_ROUTING.includes(name))
    .map(([name, value]) => `${JSON.stringify(name)}:${JSON.stringify(value)}`);
  // A worker id has up to 64 bits, so it never passes through a number.
  const members = [...kept, `"decode_worker_id":${destination.workerId}`];
  if (prefill) members.push(`"prefill_worker_id":${prefill.workerId}`);
  return { headers, fields: { nvext: `{${members.join(",")}}` } };
}

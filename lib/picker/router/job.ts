import type { PickRequest } from "../pick.ts";
import type { Meter } from "./metrics/requests.ts";
import type { Prompt } from "./prompt.ts";
import { type ResponseHolder, responseIdIn } from "./stored-responses.ts";

export interface ArrivedRequest extends PickRequest {
  headers: NonNullable<PickRequest["headers"]>;
  startedAt: number;
  asksNoWork: boolean;
}

/** A request once its body has been read. */
export interface RoutingJob extends ArrivedRequest {
  prompt: Prompt;
  /** The model after any rewrite. */
  target: string;
  priority: number;
  tenant: string;
  meter: Meter;
  /** Where the stored response is that the request continues, reads or cancels. */
  holder?: ResponseHolder;
}

/** `GET /health`, `GET /v1/models` and a cancellation cost a saturated pool nothing, and must not fail because of it. */
export function asksNoWork(headers: RoutingJob["headers"]): boolean {
  const { ":method": method } = headers;
  return (
    method === "GET" ||
    method === "HEAD" ||
    method === "OPTIONS" ||
    responseIdIn(headers, undefined) !== undefined
  );
}

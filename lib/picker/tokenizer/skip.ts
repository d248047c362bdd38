import { isObject, type JsonObject } from "../../core/json.ts";

/** Why a request has no ids. It is then routed by its bytes. */
export type SkipReason =
  | "not_loaded"
  | "no_prompt"
  | "batch"
  | "unsupported"
  | "no_chat_template"
  | "rendered_by_code"
  | "renderer_failed"
  | "template_error"
  | "too_long"
  | "busy"
  | "encode_failed";

export interface Skipped {
  skipped: SkipReason;
}

/** Ends the rendering of a request. It has no message, which could quote the prompt. */
export class NotRendered extends Error {
  constructor(readonly reason: SkipReason) {
    super();
  }
}

/** For a request that the engine refuses, or renders in a way that cannot be followed here. */
export function unsupported(): never {
  throw new NotRendered("unsupported");
}

export function expectText(value: unknown): string {
  return typeof value === "string" ? value : unsupported();
}

export function expectObjects(value: unknown): JsonObject[] {
  return Array.isArray(value) && value.every(isObject) ? value : unsupported();
}

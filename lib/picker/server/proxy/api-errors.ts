// The proxy's own errors, in the shape that the client's library reads.
import { errorBody, type Refusal } from "../../pick.ts";

/** The Responses API has OpenAI's errors, but an error event of its own. */
export type Dialect = "openai" | "responses" | "anthropic";

const ANTHROPIC_TYPES: Record<number, string> = {
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
};

export function dialectOf(path: string, hasAnthropicVersion: boolean): Dialect {
  if (hasAnthropicVersion || path.startsWith("/v1/messages")) return "anthropic";
  return path.startsWith("/v1/responses") ? "responses" : "openai";
}

function bodyOf(refusal: Refusal, dialect: Dialect): string {
  if (dialect !== "anthropic") return errorBody(refusal);
  const { status, message } = refusal;
  const type = ANTHROPIC_TYPES[status] ?? (status < 500 ? "invalid_request_error" : "api_error");
  return JSON.stringify({ type: "error", error: { type, message } });
}

export function errorResponse(
  refusal: Refusal,
  dialect: Dialect,
  headers: Record<string, string> = {},
): Response {
  return new Response(bodyOf(refusal, dialect), {
    status: refusal.status,
    headers: { ...headers, "content-type": "application/json" },
  });
}

/** Ends a stream whose status has been sent. The blank line first closes any event that was cut short. */
export function errorEvent(refusal: Refusal, dialect: Dialect): string {
  const { code, message } = refusal;
  const data =
    dialect === "responses"
      ? JSON.stringify({ type: "error", code, message, error: { type: code, message } })
      : bodyOf(refusal, dialect);
  return `\n\n${dialect === "openai" ? "" : "event: error\n"}data: ${data}\n\n`;
}

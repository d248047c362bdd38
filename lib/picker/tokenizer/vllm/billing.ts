// Claude Code starts its system prompt with a line that changes with each request. vLLM drops it.

export function isBillingHeader(text: string): boolean {
  return text.startsWith("x-anthropic-billing-header");
}

export function withoutBillingLine(text: string): string {
  if (!isBillingHeader(text)) return text;
  const end = text.indexOf("\n");
  return end < 0 ? "" : text.slice(end + 1);
}

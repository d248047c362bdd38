export const REDACTED = "REDACTED";

const CREDENTIALS: readonly [pattern: RegExp, replacement: string][] = [
  [/\bhf_[A-Za-z0-9]{16,}/g, REDACTED],
  [/\b(Bearer|Basic) [\w.~+/=-]{16,}/g, `$1 ${REDACTED}`],
  [/(:\/\/)[^\s/@"']{1,1024}@/g, `$1${REDACTED}@`],
];

/** Text without the credentials that can be told by their shape. */
export function redact(text: string): string {
  return CREDENTIALS.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
}

// Credentials also turn up outside Secrets: in a pod's environment, a flag, a URL or a log.
import { isObject } from "../../core/json.ts";

export const REDACTED = "REDACTED";

/** The end of a name that holds a credential: HF_TOKEN and --api-key, but not --max-tokens or --tokenizer. */
const SENSITIVE =
  "(?:(?<!(?:eos|bos|pad|per)[-_])token|secret|passw(?:or)?d|_pass|pwd|credentials?|authorization|(?:api|access|account|secret|private|shared)[-_]?keys?|(?<!label)_key)";
const SENSITIVE_NAME = new RegExp(`${SENSITIVE}$`, "i");
const VALUE = `(?!["']?\\$)(?:\\[[^\\]\\n]{0,4096}\\]|"[^"\\n]*"|'[^'\\n]*'|[^\\s"',;|]+)`;

const BY_SHAPE: readonly [pattern: RegExp, replacement: string][] = [
  [/\bhf_[A-Za-z0-9]{16,}/g, REDACTED],
  [/\b(Bearer|Basic) [\w.~+/=-]{16,}/g, `$1 ${REDACTED}`],
  [/(:\/\/)[^\s/"']{1,1024}@/g, `$1${REDACTED}@`],
  [/([?&](?:sig|X-(?:Amz|Goog)-Signature)=)[^\s&"']+/g, `$1${REDACTED}`],
  [/-----BEGIN [A-Z ]{0,32}PRIVATE KEY-----[^-]*/g, REDACTED],
];

/** A script may go on to its next line between a flag and its value. */
const GAP = "(?: |\\\\\\n)+(?![-\\\\])";
const ASSIGNMENT = new RegExp(
  `(${SENSITIVE}\\\\?["']?(?:=|: ?)(?:Bearer |Basic )?|--[\\w-]{0,32}${SENSITIVE}${GAP})${VALUE}`,
  "gi",
);

/** Text without the credentials that can be told by their shape. */
export function redact(text: string): string {
  return BY_SHAPE.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
}

/** A picker may log request bodies at its debug level, and any program its own command line. */
export function redactLog(log: string): string {
  const withoutBodies = log.replace(
    /("(?:prompt|messages|content|input|body)\\?"\s?[:=]).*/gi,
    `$1${REDACTED}`,
  );
  return redactObject(withoutBodies.replace(/(--api[-_]key)(?: +[^\s-]\S*)+/g, `$1 ${REDACTED}`));
}

/** A copy of an object that is fit to leave the cluster. */
export function redactObject<T>(value: T): T {
  if (typeof value === "string") return redact(value).replace(ASSIGNMENT, `$1${REDACTED}`) as T;
  if (Array.isArray(value)) {
    let flag: string | undefined;
    return value.map((item) => {
      const isValue = isCredential(flag, item) && !/^-[a-z]{1,3}$/.test(item);
      // vLLM takes several keys after one flag.
      if (!isValue || !/^--api[-_]key$/.test(flag ?? ""))
        flag = typeof item === "string" && item.startsWith("--") ? item : undefined;
      return isValue ? REDACTED : redactObject(item);
    }) as T;
  }
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, child]) => [
    key,
    isCredential(key === "value" ? value.name : key, child) ? REDACTED : redactObject(child),
  ]);
  return Object.fromEntries(entries);
}

/** A value such as `$(HF_TOKEN)` only refers to one. */
function isCredential(name: unknown, value: unknown): boolean {
  return (
    typeof name === "string" &&
    typeof value === "string" &&
    SENSITIVE_NAME.test(name) &&
    /^(?!\$|--)./.test(value)
  );
}

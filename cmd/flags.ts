import { InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { parseDuration } from "../lib/duration.ts";
import { DEFAULT_PICKER_IMAGE } from "../lib/version.ts";

// Flags that several commands share. Their return types are left to inference, which types each command's flags.

export const output = <const T extends readonly string[]>(formats: T) =>
  new Option("-o, --output <format>", "output format").choices(formats);

export const allNamespaces = () =>
  new Option("-A, --all-namespaces", "act in every namespace").default(false);

export const selector = () => new Option("-l, --selector <labels>", "only F5EPPs with these labels");

export const dryRun = () =>
  new Option("--dry-run [where]", "write nothing: check here, or have the server check")
    .choices(["none", "client", "server"] as const)
    .preset("client" as const)
    .default("none" as const);

export const pickerImage = () =>
  new Option("--picker-image <image>", "the image that picker pods run").default(DEFAULT_PICKER_IMAGE);

export const takeOver = () =>
  new Option("--take-over", "write even where another controller seems to be in charge").default(false);

export const logLevel = () =>
  new Option("--log-level <level>", "the least severe messages to log")
    .choices(["debug", "info", "warn", "error"] as const)
    .env("EPP_LOG_LEVEL")
    .default("info" as const);

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function integer(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Use an integer from ${min} to ${max}.`);
  };
}

/** To milliseconds. As in kubectl, a bare number is seconds. */
export function duration(text: string): number {
  const ms = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
  if (!(ms <= parseDuration("24h")))
    throw new InvalidArgumentError("Use a duration up to 24h, such as 500ms, 30s or 2m.");
  return ms;
}

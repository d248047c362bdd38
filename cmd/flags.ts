import {
  type Command,
  type CommandUnknownOpts,
  InvalidArgumentError,
  Option,
  type OptionValues,
} from "@commander-js/extra-typings";
import { TRUSTABLE, type Trustable } from "../lib/cluster/api/choices.ts";
import type { KubeClient } from "../lib/cluster/kube/client.ts";
import {
  IMAGE_PATTERN,
  RENDER_FLAGS,
  type RenderOptions,
  uselessOptions,
} from "../lib/controller/render/options.ts";
import { parseDuration } from "../lib/core/duration.ts";
import { parseQuantity } from "../lib/core/quantity.ts";
import { DEFAULT_PICKER_IMAGE } from "../lib/core/version.ts";
import { DEFAULT_MEMORY_BYTES } from "../lib/picker/server/limits.ts";
import { connectionFrom, type PickerConnectionFlags } from "../lib/picker/server/shim/connection.ts";
import { boolean, withConnectionFlags } from "./usage/connection.ts";

// Flags that several commands share. Their return types are left to inference, which types each command's flags.

export const output = <const T extends readonly string[]>(formats: T) =>
  new Option("-o, --output <format>", "output format").choices(formats);

export const allNamespaces = () =>
  new Option("-A, --all-namespaces", "act in every namespace").default(false);

export const selector = () => new Option("-l, --selector <labels>", "only F5EPPs with these labels");

/** For the views that can read a picker with no cluster. */
export const pickerUrl = () =>
  new Option("--url <url>", "ask this proxy, or serve's metrics port, with no cluster")
    .argParser((text) => {
      const url = URL.parse(text.includes("://") ? text : `http://${text}`);
      if (url && /^https?:$/.test(url.protocol)) return url.origin;
      throw new InvalidArgumentError("Use a URL such as http://localhost:8080.");
    })
    .conflicts(["allNamespaces", "selector", "filename", "bundle", "probe"]);

export const dryRun = () =>
  new Option("--dry-run [where]", "write nothing: check here, or have the server check")
    .choices(["none", "client", "server"] as const)
    .preset("client" as const)
    .default("none" as const);

/** Adds every flag that shapes an F5EPP's children. */
export function withRenderFlags<A extends unknown[], O extends OptionValues, G extends OptionValues>(
  command: Command<A, O, G>,
  defaultImage = DEFAULT_PICKER_IMAGE,
) {
  const { pickerImage, pickerTlsSecret, pickerShim, fluentBitImage, fluentBitTlsSecret } = RENDER_FLAGS;
  return withConnectionFlags(
    command
      .option(`${pickerImage} <image>`, `what pickers run (default: ${defaultImage})`, image)
      .option(`${fluentBitImage} <image>`, "the log sidecar's image, where an F5EPP names none", image)
      .option(`${fluentBitTlsSecret} <name>`, "its client certificate, where an F5EPP names none", objectName)
      .option(`${pickerTlsSecret} <name>`, "pickers' certificate (default: self-signed)", objectName)
      .option(`${pickerShim} [bool]`, "add the shim to pickers' pods, for plain-HTTP proxies", boolean)
      .option(
        `${RENDER_FLAGS.allowPrivilegedPods} [bool]`,
        "let a podTemplate go below Pod Security's baseline",
        boolean,
      )
      .option(
        `${RENDER_FLAGS.openshift} [bool]`,
        "leave pickers' user and groups to OpenShift (default: detected, except by render)",
        boolean,
      ),
  );
}

export type RenderFlags = PickerConnectionFlags & Partial<Omit<RenderOptions, "connection" | "namespace">>;

export function renderOptionsFrom(flags: RenderFlags, warn: (message: string) => void): RenderOptions {
  const { pickerImage = DEFAULT_PICKER_IMAGE, pickerTlsSecret, pickerShim } = flags;
  const { fluentBitImage, fluentBitTlsSecret, allowPrivilegedPods, openshift } = flags;
  const connection = connectionFrom(flags, warn);
  const options = {
    pickerImage,
    pickerTlsSecret,
    pickerShim,
    fluentBitImage,
    fluentBitTlsSecret,
    allowPrivilegedPods,
    openshift,
    connection,
  };
  for (const message of uselessOptions(options)) warn(message);
  return options;
}

/** The same, for a command that can ask the cluster what it is. */
export async function renderOptionsFor(
  client: KubeClient,
  flags: RenderFlags,
  warn: (message: string) => void,
): Promise<RenderOptions> {
  const openshift = flags.openshift ?? (await client.serves("security.openshift.io/v1"));
  return renderOptionsFrom({ ...flags, openshift }, warn);
}

export function unsetIn(command: CommandUnknownOpts): Option[] {
  return command.options.filter(
    (option) => (command.getOptionValueSource(option.attributeName()) ?? "default") === "default",
  );
}

export const takeOver = () =>
  new Option("--take-over", "write even where another controller seems to be in charge").default(false);

export const logLevel = () =>
  new Option("--log-level <level>", "the least severe messages to log")
    .choices(["debug", "info", "warn", "error"] as const)
    .env("EPP_LOG_LEVEL")
    .default("info" as const);

export const memory = (byDefault = `${DEFAULT_MEMORY_BYTES / 2 ** 20}Mi`) =>
  new Option("--memory <quantity>", "the memory to stay within, which sets how many bodies are held at once")
    .argParser((text) => {
      const bytes = parseQuantity(text);
      if (Number.isNaN(bytes)) throw new InvalidArgumentError("Use a quantity such as 512Mi or 2Gi.");
      // Kubernetes passes 0 for a container that requests none.
      return bytes || parseQuantity(byDefault);
    })
    .env("EPP_MEMORY")
    .default(parseQuantity(byDefault), byDefault);

export const trust = () =>
  new Option("--trust <list>", `what requests may decide for themselves: ${TRUSTABLE.join(", ")}`)
    .argParser((list, earlier: Trustable[] = []) => {
      const words = list.split(/[\s,]+/).filter(Boolean) as Trustable[];
      if (words.every((word) => TRUSTABLE.includes(word))) return [...earlier, ...words];
      throw new InvalidArgumentError(`Use ${TRUSTABLE.join(" or ")}, with commas between.`);
    })
    .env("EPP_TRUST");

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

export const durationOption = <U extends string>(usage: U, help: string, byDefault: string) =>
  new Option(usage, help).argParser(duration).default(duration(byDefault), byDefault);

export function image(text: string): string {
  if (IMAGE_PATTERN.test(text)) return text;
  throw new InvalidArgumentError("Use an image reference, such as registry.example.com/name:tag.");
}

export function objectName(text: string): string {
  if (/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError("Use a name of lower-case letters, digits, '-' and '.', with no namespace.");
}

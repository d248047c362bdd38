import type { Option } from "@commander-js/extra-typings";
import type { InstallSettings } from "../lib/controller/install/settings.ts";
import { CONNECTION_FLAGS } from "../lib/picker/server/shim/connection.ts";
import type { RenderFlags } from "./flags.ts";

/** The flags that were not given. */
export type UnsetFlags = readonly Pick<Option, "long" | "attributeName">[];

/** Gives each flag that was left out the installed controller's value. */
export function withKept<T extends RenderFlags>(given: T, unset: UnsetFlags, installed: InstallSettings): T {
  // The installed value would contradict its inverse.
  const replaced =
    given.endpointPickerEnableSecureVerify === undefined ? undefined : CONNECTION_FLAGS.skipVerify;
  const kept = unset
    .filter(({ long = "" }) => long in installed && long !== replaced)
    .map((option) => [option.attributeName(), installed[option.long ?? ""]]);
  return { ...given, ...Object.fromEntries(kept) };
}

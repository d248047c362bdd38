// Kept apart from the controllers, so that --help loads none of them.
export const CONTROLLER_NAMES = ["f5epp", "networkfunctionreplicaset"] as const;

export type ControllerName = (typeof CONTROLLER_NAMES)[number];

export const DEFAULT_CONTROLLERS: readonly ControllerName[] = ["f5epp"];

/** The value of `--controllers` that chooses these, or undefined for the default. */
export function controllersArgument(chosen: readonly ControllerName[]): string | undefined {
  const changed = CONTROLLER_NAMES.filter(
    (name) => chosen.includes(name) !== DEFAULT_CONTROLLERS.includes(name),
  );
  return changed.map((name) => (chosen.includes(name) ? name : `-${name}`)).join() || undefined;
}

/** Each namespace takes about a dozen watches, and a process can hold 256 requests open. */
export const MAX_NAMESPACES = 16;

import type { Container } from "../../cluster/kube/objects.ts";

/** A ConfigMap's data, where the caller has read it. */
export type ConfigMaps = (name: string) => Record<string, string> | undefined;

/** Stands for text that only the running container knows. No real argument can hold a NUL. */
export const UNKNOWN_TEXT = "\0";

/** How much text the variables of one container may expand to. Past it, they are unknown. */
const MAX_EXPANSION = 4 * 1024 * 1024;

/** A container's variables, as far as its spec tells them. */
export class Environment {
  /** Whether something that cannot be read may have set more. */
  isOpen = false;
  readonly #values = new Map<string, string>();
  readonly #budget: { left: number };

  constructor(budget = { left: MAX_EXPANSION }) {
    this.#budget = budget;
  }

  /** Undefined when it is not set. */
  get(name: string): string | undefined {
    const value = this.#values.get(name) ?? (this.isOpen ? UNKNOWN_TEXT : undefined);
    this.#budget.left -= value?.length ?? 0;
    return this.#budget.left < 0 ? UNKNOWN_TEXT : value;
  }

  set(name: string, value: string): void {
    this.#values.set(name, value);
  }

  copy(): Environment {
    const copy = new Environment(this.#budget);
    this.#budget.left -= this.#values.size;
    copy.isOpen = this.isOpen;
    if (this.#budget.left >= 0) for (const [name, value] of this.#values) copy.set(name, value);
    return copy;
  }

  /** The kubelet's `$(NAME)`, which it leaves as it is when the name is not set. */
  substitute(text: string): string {
    return text.replace(/\$\$|\$\(([\w.-]+)\)/g, (whole, name?: string) =>
      name === undefined ? "$" : (this.get(name) ?? whole),
    );
  }
}

/** A Secret in `envFrom` is taken to hold credentials, and no settings. */
export function environmentOf({ env, envFrom }: Container, configMaps: ConfigMaps): Environment {
  const environment = new Environment();
  for (const { configMapRef, prefix = "" } of envFrom ?? []) {
    const data = configMapRef ? configMaps(configMapRef.name ?? "") : {};
    if (!data) environment.isOpen = true;
    for (const [name, value] of Object.entries(data ?? {})) environment.set(prefix + name, value);
  }
  for (const { name, value, valueFrom } of env ?? []) {
    const ref = valueFrom?.configMapKeyRef;
    const referred = (ref && configMaps(ref.name ?? "")?.[ref.key]) ?? UNKNOWN_TEXT;
    environment.set(name, valueFrom ? referred : environment.substitute(String(value ?? "")));
  }
  return environment;
}

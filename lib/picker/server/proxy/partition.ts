import type { DiscoveredServer } from "./discovery.ts";

/** The pool of the servers that give no name at all. */
const UNNAMED = "default";

/**
 * Sorts the identified servers into pools, each named after a base model. Servers that share any name of a
 * base model are one pool. An adapter's name joins none, since two base models may have adapters of one name.
 */
export function partition(servers: readonly DiscoveredServer[]): Map<string, DiscoveredServer[]> {
  const mergedInto = new Map<string, string>();
  const rootOf = (name: string): string => {
    const into = mergedInto.get(name);
    return into === undefined ? name : rootOf(into);
  };
  const identified = servers.filter(({ identity }) => identity);
  for (const server of identified) {
    const [first, ...others] = new Set(baseNamesOf(server).map(rootOf));
    for (const other of others) mergedInto.set(other, first as string);
  }
  return Map.groupBy(identified, (server) => rootOf(baseNamesOf(server)[0] ?? UNNAMED));
}

function baseNamesOf({ identity }: DiscoveredServer): string[] {
  return identity?.models.flatMap(({ id, parent }) => (parent ? [] : id)) ?? [];
}

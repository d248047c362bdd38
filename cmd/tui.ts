import { F5EPP_KIND } from "../lib/cluster/api/kinds.ts";
import { keyOf } from "../lib/cluster/kube/objects.ts";
import { ClusterSource } from "../lib/ui/tui/cluster-source.ts";
import { ViewStore } from "../lib/ui/tui/view-store.ts";
import { type ClusterFlags, clientFor, scopeFor } from "./cluster.ts";
import { connectionOf } from "./doctor-sources.ts";
import { hasTerminal, note } from "./output.ts";
import { selectObjects } from "./select.ts";

export async function tui(
  name: string | undefined,
  flags: ClusterFlags & { allNamespaces: boolean },
): Promise<void> {
  if (!hasTerminal()) {
    note("There is no terminal to draw on, so this is the output of status.");
    return (await import("./status.ts")).status(name, flags);
  }
  const client = await clientFor(flags);
  const { namespace } = scopeFor(client, flags);
  const [opened] = name ? (await selectObjects(client, F5EPP_KIND, name, flags)).objects : [];
  const source = new ClusterSource(client, connectionOf(flags));
  try {
    // A cluster that cannot be read at all is an error like any command's, and not an empty screen.
    await source.inventory(namespace);
    const { runTui } = await import("../lib/ui/tui/app.tsx");
    await runTui(
      new ViewStore(source, namespace),
      opened && { page: "overview", picker: keyOf(opened.metadata) },
    );
  } finally {
    source.close();
  }
}

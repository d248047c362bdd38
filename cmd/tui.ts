import { F5EPP_KIND } from "../lib/api/kinds.ts";
import { keyOf } from "../lib/kube/objects.ts";
import { Board } from "../lib/tui/board.ts";
import { ClusterSource } from "../lib/tui/cluster-source.ts";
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
  const client = clientFor(flags);
  const { namespace } = scopeFor(client, flags);
  const [opened] = name ? (await selectObjects(client, F5EPP_KIND, name, flags)).objects : [];
  const source = new ClusterSource(client, connectionOf(flags));
  try {
    // A cluster that cannot be read at all is an error like any command's, and not an empty screen.
    await source.inventory(namespace);
    const { runTui } = await import("../lib/tui/app.tsx");
    await runTui(
      new Board(source, namespace),
      opened && { page: "overview", picker: keyOf(opened.metadata) },
    );
  } finally {
    source.close();
  }
}

import { keyOf } from "../lib/cluster/kube/objects.ts";
import { CannotRun } from "../lib/core/failure.ts";
import { LivePool } from "../lib/simulation/demo/live-pool.ts";
import { DEMO } from "../lib/simulation/demo/objects.ts";
import { DemoSource } from "../lib/simulation/demo/source.ts";
import { runTui } from "../lib/ui/tui/app.tsx";
import { ViewStore } from "../lib/ui/tui/view-store.ts";
import { hasTerminal } from "./output.ts";

export async function demoTui({ pods }: { pods: number }): Promise<void> {
  if (!hasTerminal()) throw new CannotRun("--tui needs a terminal; leave it out for a report in plain text");
  const pool = await LivePool.start(pods);
  try {
    const store = new ViewStore(new DemoSource(pool), DEMO.namespace);
    await runTui(store, { page: "pods", picker: keyOf(DEMO) });
  } finally {
    await pool.stop();
  }
}

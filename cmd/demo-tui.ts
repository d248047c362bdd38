import { LivePool } from "../lib/demo/live-pool.ts";
import { DEMO } from "../lib/demo/objects.ts";
import { DemoSource } from "../lib/demo/source.ts";
import { CannotRun } from "../lib/failure.ts";
import { keyOf } from "../lib/kube/objects.ts";
import { runTui } from "../lib/tui/app.tsx";
import { Board } from "../lib/tui/board.ts";
import { hasTerminal } from "./output.ts";

export async function demoTui({ pods }: { pods: number }): Promise<void> {
  if (!hasTerminal()) throw new CannotRun("--tui needs a terminal; leave it out for a report in plain text");
  const pool = await LivePool.start(pods);
  try {
    const board = new Board(new DemoSource(pool), DEMO.namespace);
    await runTui(board, { page: "pods", picker: keyOf(DEMO) });
  } finally {
    await pool.stop();
  }
}

// What one key costs with 1,000 pickers listed, up to the text that Ink is given: bun bench/tui.ts
import { F5EPP_KIND, type StoredF5EPP } from "../lib/cluster/api/kinds.ts";
import { percentile } from "../lib/core/percentile.ts";
import { diagnose } from "../lib/diagnostics/doctor/diagnose.ts";
import { Assembler } from "../lib/diagnostics/snapshot/assemble.ts";
import { inventoryOf } from "../lib/diagnostics/snapshot/inventory.ts";
import { ALL_KINDS } from "../lib/diagnostics/snapshot/kinds.ts";
import { installation } from "../lib/simulation/demo/objects.ts";
import { painted } from "../lib/ui/print/style.ts";
import { Session } from "../lib/ui/tui/session.ts";
import type { ViewState } from "../lib/ui/tui/view-state.ts";

const PICKERS = 1000;
const now = new Date();
const { objects } = installation([], now);
const epp = objects.find(({ kind }) => kind === F5EPP_KIND.kind) as StoredF5EPP;
const diagnosis = diagnose(new Assembler(inventoryOf("cluster", ALL_KINDS, objects), now).gather(epp));
const pickers = Array.from({ length: PICKERS }, (_, index) => ({
  key: `llm/picker-${index}`,
  epp,
  diagnosis,
  samples: [],
}));
const viewState: ViewState = {
  context: "bench",
  pickers,
  visited: [],
  namespaces: undefined,
  faults: [],
  now,
};
const ignore = (): void => {};

for (const [label, keys] of Object.entries({
  "as listed": [],
  "filtered and sorted": ["/", "p", "ENTER", "s", "s", "s"],
})) {
  const session = new Session({
    viewState: () => viewState,
    want: ignore,
    switchNamespace: ignore,
    copy: ignore,
    quit: ignore,
  });
  for (const key of keys) session.press(key);
  const times = pickers.map(() => {
    const startedAt = performance.now();
    session.press("DOWN");
    session.draw({ columns: 160, rows: 50 }).map(painted);
    return performance.now() - startedAt;
  });
  const [p50, p99] = [50, 99].map((rank) => percentile(times, rank).toFixed(1));
  console.log(`A key and its 160x50 frame, ${PICKERS} pickers ${label}: p50 ${p50} ms, p99 ${p99} ms`);
}

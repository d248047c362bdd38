// What one key costs with 1,000 pickers listed, up to the text that Ink is given: bun bench/tui.ts
import { F5EPP_KIND, type StoredF5EPP } from "../lib/api/kinds.ts";
import { installation } from "../lib/demo/objects.ts";
import { diagnose } from "../lib/doctor/diagnose.ts";
import { percentile } from "../lib/percentile.ts";
import { painted } from "../lib/print/style.ts";
import { Assembler } from "../lib/snapshot/assemble.ts";
import { inventoryOf } from "../lib/snapshot/inventory.ts";
import { ALL_KINDS } from "../lib/snapshot/kinds.ts";
import { Session } from "../lib/tui/session.ts";
import type { World } from "../lib/tui/world.ts";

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
const world: World = { context: "bench", pickers, visited: [], namespaces: undefined, faults: [], now };
const ignore = (): void => {};

for (const [label, keys] of Object.entries({
  "as listed": [],
  "filtered and sorted": ["/", "p", "ENTER", "s", "s", "s"],
})) {
  const session = new Session({
    world: () => world,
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

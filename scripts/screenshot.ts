// Remakes docs/tui.svg: runs the compiled demo in tmux, slows a pod, and draws the screen once doctor has noticed.
import { join } from "node:path";
import { terminalToSvg } from "./terminal-svg.ts";

const root: string = join(import.meta.dir, "..");
const [COLUMNS, ROWS] = [108, 25];
const WARM_UP_MS = 80_000;
/** For the traffic to move away from the pod. */
const AFTERMATH_MS = 12_000;
const PATIENCE_MS = 60_000;

const tmux = (...args: (string | number)[]): Promise<string> =>
  Bun.$`tmux -u -f /dev/null -L ${`kubectl-epp-${process.pid}`} ${args}`.text();

const demo = ["env", "NO_COLOR=", join(root, "dist/kubectl-epp"), "demo", "--tui"];
await tmux("set", "-g", "status", "off", ";", "new-session", "-d", "-x", COLUMNS, "-y", ROWS, ...demo);
try {
  await Bun.sleep(WARM_UP_MS);
  await tmux("send-keys", "P");
  for (
    const deadline = Date.now() + PATIENCE_MS;
    !/EPP\d/.test(await tmux("capture-pane", "-p"));
    await Bun.sleep(500)
  )
    if (Date.now() > deadline) throw new Error("doctor did not notice the slow pod");
  await Bun.sleep(AFTERMATH_MS);
  const slowed = Number(/! llama-(\d)/.exec(await tmux("capture-pane", "-p"))?.[1]);
  await tmux("send-keys", `g${"j".repeat(slowed - 1)}`);
  await Bun.sleep(1000);
  await Bun.write(join(root, "docs/tui.svg"), terminalToSvg(await tmux("capture-pane", "-p", "-e"), COLUMNS));
} finally {
  await tmux("kill-server");
}

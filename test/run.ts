// Runs `bun test` with the real components on PATH and, where Linux allows, inside namespaces of its own.
import { delimiter, join } from "node:path";
import { provideComponents } from "./harness/components.ts";
import { canIsolate, isolated } from "./harness/network.ts";
import { TIMEOUT_MS } from "./harness/process.ts";

const root = join(import.meta.dir, "..");
const folders = await provideComponents();
// dist comes first so that kubectl finds this build of the plugin.
process.env.PATH = [join(root, "dist"), ...folders, process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter);
process.env.EPP_TEST_BINARY = join(root, "dist/kubectl-epp");

const test = [process.execPath, "test", `--timeout=${TIMEOUT_MS}`, ...process.argv.slice(2)];
const { exitCode } = Bun.spawnSync(canIsolate() ? isolated(test) : test, {
  cwd: root,
  env: process.env,
  stdio: ["ignore", "inherit", "inherit"],
});
process.exit(exitCode ?? 1);

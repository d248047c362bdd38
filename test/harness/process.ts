import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Far above what any test takes: it only ends one that hangs. */
export const TIMEOUT_MS = 120_000;

let scratchRoot;

/** A new empty folder, removed when the tests end. */
export function scratch() {
  scratchRoot ??= mkdtempSync(join(tmpdir(), "kubectl-epp-test-"));
  return mkdtempSync(join(scratchRoot, "d"));
}

export function removeScratch() {
  if (scratchRoot) rmSync(scratchRoot, { recursive: true, force: true });
  scratchRoot = undefined;
}

/** Runs a command to its end. */
export async function run(command, { env = {}, input = "", cwd = undefined } = {}) {
  const child = Bun.spawn(command, {
    cwd,
    env: { ...process.env, ...env },
    stdin: new Blob([input]),
    stderr: "pipe",
  });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { stdout, stderr, code };
}

/** As `run`, but anything except success throws. Returns stdout. */
export async function succeed(command, options = {}) {
  const { stdout, stderr, code } = await run(command, options);
  if (code !== 0) throw new Error(`${command.join(" ")} exited with ${code}\n${stderr}`);
  return stdout;
}

/** Starts a command that runs until it is stopped. Both of its outputs go to one log. */
export function start(command, env = {}) {
  const file = join(scratch(), "log");
  const descriptor = openSync(file, "a");
  const child = Bun.spawn(command, {
    env: { ...process.env, ...env },
    stdio: ["ignore", descriptor, descriptor],
  });
  closeSync(descriptor);
  const log = () => readFileSync(file, "utf8");
  return {
    pid: child.pid,
    exited: child.exited,
    log,
    /** Retries `check`, but gives up with the log if the process dies. */
    async until(check) {
      const died = child.exited.then((code) => {
        throw new Error(`${command[0]} exited with ${code}\n${log().slice(-4000)}`);
      });
      return Promise.race([eventually(check), died]);
    },
    stop(signal = "SIGKILL") {
      child.kill(signal);
      return child.exited;
    },
  };
}

/** Retries until `check` stops throwing, and returns its result. */
export async function eventually(check, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; ; ) {
    const startedAt = Date.now();
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    // A check that starts a program would otherwise take a core from what it waits for.
    await Bun.sleep(Math.max(50, Math.min(500, Date.now() - startedAt)));
  }
}

/** Distinct ports that were free a moment ago, for programs that cannot choose their own. */
export function freePorts(count) {
  const listeners = Array.from({ length: count }, () =>
    Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } }),
  );
  const ports = listeners.map(({ port }) => port);
  for (const listener of listeners) listener.stop(true);
  return ports;
}

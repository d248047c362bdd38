// Runs `bun test` with the real components on PATH: bun test/run.ts [FILTER...] [FLAG...]
// Where Linux allows, each file in test/ gets namespaces of its own, so that several can run at once.
import { availableParallelism } from "node:os";
import { delimiter, join } from "node:path";
import pLimit from "p-limit";
import { provideComponents } from "./harness/components.ts";
import { canIsolate, isolated } from "./harness/network.ts";
import { TIMEOUT_MS } from "./harness/process.ts";

const MAX_FAILURE_LINES = 40;

const root = join(import.meta.dir, "..");
const folders = await provideComponents();
// dist comes first so that kubectl finds this build of the plugin.
process.env.PATH = [join(root, "dist"), ...folders, process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter);
process.env.EPP_TEST_BINARY = join(root, "dist/kubectl-epp");
// The Go programs are short-lived, so memory is cheaper than collecting it.
process.env.GOGC ??= "300";
// The Python peers are installed without bytecode, and would compile themselves at every start.
delete process.env.PYTHONDONTWRITEBYTECODE;

const args = process.argv.slice(2);
const firstFlag = [...args, "-"].findIndex((arg) => arg.startsWith("-"));
const [filters, flags] = [args.slice(0, firstFlag), args.slice(firstFlag)];
const files = [...new Bun.Glob("{bench,cmd,examples,lib,scripts,test}/**/*.test.{ts,tsx}").scanSync(root)]
  .filter((file) => filters.length === 0 || filters.some((filter) => file.includes(filter)))
  .sort();
if (files.length === 0) {
  console.error(`No test file's path contains ${filters.join(" or ")}.`);
  process.exit(1);
}

const isolates = canIsolate();
const jobs = Map.groupBy(files, (file) => (isolates && file.startsWith("test/") ? file : "the other files"));
const totals = { pass: 0, skip: 0, fail: 0 };
const remarks = [];
const failures = [];

/** Each failed test with its error, to say again at the end: CI may keep only the last lines of a log. */
function failedTests(report) {
  return report
    .split(/(?<=^\((?:pass|skip|fail)\) .*\n)/m)
    .filter((test) => /^\(fail\) /m.test(test))
    .map((test) => test.trim().split("\n").slice(-MAX_FAILURE_LINES).join("\n"));
}

/** Prints a job's output in one piece, once it has ended. */
async function run([name, members]) {
  const test = [
    process.execPath,
    "test",
    `--timeout=${TIMEOUT_MS}`,
    ...flags,
    ...members.map((file) => `./${file}`),
  ];
  const child = Bun.spawn(isolates ? isolated(test) : test, { cwd: root, env: process.env, stderr: "pipe" });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  console.error(stdout + stderr);

  const report = Bun.stripANSI(stderr);
  for (const [, count, kind] of report.matchAll(/^ *(\d+) (pass|skip|fail)$/gm))
    totals[kind] += Number(count);
  remarks.push(...(report.match(/^Skipped: .*/gm) ?? []));
  if (code === 0) return;
  failures.push([`Failed: ${name}`, ...failedTests(report)].join("\n"));
  process.exitCode = 1;
}

// Most of these tests wait for a server as much as they compute.
await pLimit(Math.min(8, availableParallelism() + 1)).map([...jobs], run);
const counts = Object.entries(totals).map(([kind, count]) => ` ${count} ${kind}`);
console.error([...remarks, ...failures, `In all ${files.length} files:`, ...counts].join("\n"));

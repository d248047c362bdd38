import { expect, setDefaultTimeout, test } from "bun:test";
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { run, scratch, TIMEOUT_MS } from "../../test/harness/process.ts";
import { countingDrops, rotatingFileSink } from "./log-sinks.ts";

setDefaultTimeout(TIMEOUT_MS);

test("a log file and its predecessor hold the newest lines, whole and in order, within the limit", () => {
  const folder = scratch();
  const file = join(folder, "log");
  const lines = Array.from({ length: 500 }, (_, n) => `${"é".repeat(n % 30)}${n}\n`);
  // The second sink stands for a restarted picker.
  for (const run of [lines.slice(0, 490), lines.slice(490)]) run.forEach(rotatingFileSink(file, 1000));

  expect(readdirSync(folder).sort()).toEqual(["log", "log.1"]);
  expect(Math.max(statSync(file).size, statSync(`${file}.1`).size)).toBeLessThanOrEqual(1000);
  const kept = (readFileSync(`${file}.1`, "utf8") + readFileSync(file, "utf8")).split(/(?<=\n)/);
  expect(kept.length).toBeGreaterThan(20);
  expect(kept).toEqual(lines.slice(-kept.length));
});

test("lines that cannot be written are counted, and the log resumes", () => {
  const folder = scratch();
  const file = join(folder, "log");
  const write = countingDrops(rotatingFileSink(file, 10));
  write("the first\n");
  rmSync(folder, { recursive: true });
  for (let n = 0; n < 3; n++) write("lost\n");
  mkdirSync(folder);
  write("back\n");
  const [notice, line] = readFileSync(file, "utf8").split("\n");
  expect([JSON.parse(notice).dropped, line]).toEqual([3, "back"]);
});

test("a file that cannot be opened is named at the start", () => {
  expect(() => rotatingFileSink(join(scratch(), "absent/log"))).toThrow(/absent\/log \(ENOENT\)/);
});

test("while nobody reads stderr, the program runs on, its backlog is bounded, and the file gets every line", async () => {
  const [file, done] = ["log", "done"].map((name) => join(scratch(), name));
  const program = `
    import { createLogger } from ${JSON.stringify(join(import.meta.dir, "log.ts"))};
    const logger = createLogger("info", ${JSON.stringify(file)});
    for (let n = 0; n < 6000; n++) logger.info({ n }, "x".repeat(1000));
    await Bun.write(${JSON.stringify(done)}, "");
    process.stderr.write(" ", () => logger.info({}, "the end"));`;
  const stalledReader = `"$1" -e "$2" 2>&1 | { until [ -e "$3" ]; do sleep 0.05; done; cat; }`;
  const { stdout } = await run(["sh", "-c", stalledReader, "sh", process.execPath, program, done]);

  const read = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(stdout.length).toBeLessThan(1.2 * 2 ** 20);
  expect(read.slice(-2)).toMatchObject([{ dropped: 6000 - (read.length - 2) }, { msg: "the end" }]);
  expect(readFileSync(file, "utf8").match(/\n/g)).toHaveLength(6001);
});

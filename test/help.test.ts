import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { createProgram } from "../cmd/program.ts";
import { commandsOf, examplesOf, PAGE, withReference } from "../scripts/commands-reference.ts";
import { EPP, epp, NO_CLUSTER, ROOT } from "./harness/binary.ts";
import { run, scratch } from "./harness/process.ts";

const program = createProgram();
const EXAMPLES = [...new Set([program, ...commandsOf(program)].flatMap(examplesOf))];

/** These keep running, or need a terminal. The tests of each command start them. */
const UNENDING = /^kubectl epp (demo( --tui)?$|shim|(serve|proxy) --endpoints)/;

test.each(commandsOf(program).map((command) => [command.name(), command]))(
  "%s has examples of itself",
  (name, command) => {
    const examples = examplesOf(command);
    expect(examples).not.toBeEmpty();
    for (const example of examples) expect(example).toMatch(new RegExp(`^kubectl epp ${name}\\b`));
  },
);

test.each(EXAMPLES.filter((example) => !UNENDING.test(example)))(
  "%s succeeds, or lacks only a cluster",
  async (example) => {
    const cwd = scratch();
    for (const copy of ["epp.yaml", "manifests/epp.yaml"])
      cpSync(join(ROOT, "testdata/manifests/minimal.yaml"), join(cwd, copy));
    cpSync(join(ROOT, "testdata/replay/recording-v1.jsonl"), join(cwd, "traffic.jsonl"));
    await Bun.write(join(cwd, "pool.yaml"), "plugins: [{ type: queue-scorer }]");
    const script = `kubectl() { shift; ${EPP.map(Bun.$.escape).join(" ")} "$@"; }; ${example}`;
    const { code, stderr } = await run(["sh", "-c", script], { cwd, env: NO_CLUSTER });
    if (code !== 0) expect(stderr).toMatch(/^error: no cluster is configured.*\n$/m);
  },
);

test.each(EXAMPLES.filter((example) => UNENDING.test(example)))("%s is valid usage", async (example) => {
  const parser = createProgram().hook("preAction", () => Promise.reject("parsed"));
  await expect(parser.parseAsync(example.split(" ").slice(2), { from: "user" })).rejects.toBe("parsed");
});

test("docs/reference/commands.md is current; if not, run bun scripts/commands-reference.ts && bun run format", async () => {
  const page = await Bun.file(PAGE).text();
  // The formatter pads the tables.
  const unpadded = (text) => text.replace(/([ -])\1+/g, "$1");
  expect(unpadded(page)).toBe(unpadded(withReference(page)));
});

test("explain knows codes and fields with no cluster", async () => {
  expect((await epp(["explain", "epp210"])).stdout).toMatch(/^EPP210 .*endpointPickerRef/s);
  expect((await epp(["explain", "f5epp.spec.tokenizer"])).stdout).toMatch(/^hfTokenSecret /m);
  expect(JSON.parse((await epp(["explain", "spec.replicas", "-ojson"])).stdout)).toMatchObject({
    default: 1,
  });
  for (const [subject, advice] of [
    ["spec.tokeniser", 'did you mean "tokenizer"'],
    ["EPP299", "EPP210"],
  ])
    expect(await epp(["explain", subject])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(advice),
    });
});

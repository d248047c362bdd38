import { expect, test } from "bun:test";
import { CODES_PAGE, codesPage } from "../../../scripts/codes.ts";
import { alarms } from "../../../test/harness/cases.ts";
import { f5epp, inferencePool } from "../../../test/harness/fixtures.ts";
import { Scene } from "../../../test/harness/scene.ts";
import { ENGINE_NAMES } from "../../cluster/api/choices.ts";
import { doctorLines } from "../../ui/print/doctor.ts";
import { painted, plain } from "../../ui/print/style.ts";
import { ALL_KINDS } from "../snapshot/kinds.ts";
import { CODES } from "./catalogue.ts";
import { PASS } from "./check.ts";
import { diagnose } from "./diagnose.ts";
import { CHECK_FAILED, judge } from "./judge.ts";

const codes = (list) => list.map(({ code }) => code);
const view = { width: 80, verbose: true, ignored: 0 };

const setups = ENGINE_NAMES.flatMap((engine) =>
  ["kubectl-epp", "f5"].flatMap((vendor) => ["cluster", "files"].map((source) => [engine, vendor, source])),
);

test.each(setups)("a healthy %s under %s, read from %s, raises no alarm", (engine, vendor, source) => {
  const diagnosis = new Scene({ engine, vendor, source, spec: { replicas: 2 } }).diagnose();
  expect(alarms(diagnosis)).toEqual([]);
  expect(diagnosis.passed.length).toBeGreaterThan(10);
  expect(JSON.stringify(diagnosis)).not.toContain(CHECK_FAILED);
});

test.each([
  ...ALL_KINDS.map(({ kind }) => kind).filter((kind) => kind !== "F5EPP"),
  "Secret",
  "log",
  "proxy",
])("being unable to read %s raises no alarm, and passes nothing new", (kind) => {
  for (const vendor of ["kubectl-epp", "f5"]) {
    const scene = new Scene({ vendor });
    const before = scene.diagnose();
    scene.forbid(kind);
    const after = scene.diagnose();
    expect(alarms(after)).toEqual([]);
    expect(before.passed).toEqual(expect.arrayContaining(after.passed));
    expect(JSON.stringify(after)).not.toContain(CHECK_FAILED);
  }
});

test("a fault in what cannot be read is listed as not checked", () => {
  const scene = new Scene();
  scene.pool.spec.endpointPickerRef.name = "other";
  scene.forbid("InferencePool");
  const { passed, notChecked } = scene.diagnose();
  expect(passed).not.toContain("EPP210");
  expect(notChecked).toContainEqual(
    expect.objectContaining({ code: "EPP210", reason: "reading InferencePool is forbidden" }),
  );
});

test("an invalid spec holds the other checks back, and says so", () => {
  const scene = new Scene({ source: "files" });
  scene.epp.spec.blockSize = 0;
  const { findings, notChecked, passed } = scene.diagnose();
  expect(codes(findings)).toEqual(["EPP110"]);
  expect(notChecked).toContainEqual(
    expect.objectContaining({
      code: "EPP210",
      reason: "the spec does not describe the running picker until EPP110 is fixed",
    }),
  );
  expect(passed).not.toContain("EPP210");
});

test("a cause that several pickers share is one finding, with one fix for all", () => {
  const scene = new Scene({ vendor: "f5", source: "files" });
  scene.cneInstance.spec.eppNamespaces = ["kept"];
  scene.add(f5epp("team-a", "chat"), inferencePool("team-a"), f5epp("kept", "chat"));
  const [finding, ...others] = alarms(scene.diagnose());
  expect(others).toEqual([]);
  expect(finding.pickers.sort()).toEqual(["llm/chat", "team-a/chat"]);
  expect(finding.fix).toContain('["kept","llm","team-a"]');
});

test("fixes are aimed at the cluster that was examined", () => {
  const scene = new Scene();
  scene.pool.spec.endpointPickerRef.name = "other";
  const [{ fix }] = diagnose(scene.gather(), ["--context", "my prod"]).findings;
  expect(fix).toStartWith("kubectl --context 'my prod' -n llm patch");
});

const setting = { object: f5epp("llm", "chat"), pickers: [], connection: [] };
const failing = (code, severity, causedBy) => ({
  code,
  severity,
  causedBy,
  run: () => ({ message: code, evidence: [`sign of ${code}`], fix: [] }),
});

test("a chain of symptoms folds into its root, which takes the gravest severity", () => {
  const checks = [
    failing("EPP3", "error", ["EPP2"]),
    failing("EPP2", "warning", ["EPP1"]),
    failing("EPP1", "warning"),
  ];
  expect(judge(checks, {}, setting).findings).toMatchObject([
    {
      code: "EPP1",
      severity: "error",
      explains: ["EPP3", "EPP2"],
      evidence: ["sign of EPP1", "sign of EPP3", "sign of EPP2"],
    },
  ]);
});

test("checks that blame each other leave one finding, and a note explains nothing", () => {
  expect(
    judge([failing("EPP1", "error", ["EPP2"]), failing("EPP2", "error", ["EPP1"])], {}, setting).findings,
  ).toHaveLength(1);
  expect(
    judge([failing("EPP1", "info"), failing("EPP2", "error", ["EPP1"])], {}, setting).findings,
  ).toHaveLength(2);
});

test("a check that throws is not checked, and the others go on", () => {
  const checks = [
    { code: "EPP1", run: (subject) => subject.no.such },
    { code: "EPP2", run: () => PASS },
  ];
  expect(judge(checks, {}, setting)).toMatchObject({ notChecked: [{ code: "EPP1" }], passed: ["EPP2"] });
});

test("text from the cluster can neither drive the terminal nor forge a line", () => {
  const scene = new Scene();
  const hostile = "x\u001b]0;owned\u0007\u009b2J\u202e\r\n✓ all is well";
  scene.pool.spec.endpointPickerRef.name = hostile;
  Object.assign(scene.epp.status.conditions[3], { status: "False", reason: hostile, message: hostile });
  const lines = doctorLines(scene.diagnose(), [scene.gather()], { ...view, width: Number.POSITIVE_INFINITY });
  const text = lines.map(plain).join("\n");
  expect(text).toContain("\\u001b]0;owned");
  expect(text).not.toMatch(/(?!\n)\p{Cc}|\u202e|^✓ all is well/mu);
  expect(Bun.stripANSI(lines.map(painted).join("\n"))).toBe(text);
});

test("every code is unique, explained, and has a failing case with a healthy twin", async () => {
  const files = await Array.fromAsync(
    new Bun.Glob("checks/**/*.test.ts").scan({ cwd: import.meta.dir, absolute: true }),
  );
  const sources = (await Promise.all(files.map((file) => Bun.file(file).text()))).join("\n");
  expect(new Set(codes(CODES)).size).toBe(CODES.length);
  expect(codes(CODES).filter((code) => !new RegExp(`\\[\\s*"${code}",\\s*["'\`]`).test(sources))).toEqual([]);
  expect(codes(CODES.filter(({ explanation }) => explanation.length < 60))).toEqual([]);
});

test('docs/reference/codes.md is current; run "bun scripts/codes.ts"', async () => {
  expect(await Bun.file(CODES_PAGE).text()).toBe(codesPage());
});

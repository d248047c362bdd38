import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { TIMEOUT_MS } from "../../../test/harness/process.ts";
import { forAll } from "../../../test/harness/property.ts";
import { NOW, Scene } from "../../../test/harness/scene.ts";
import { diagnose } from "../../diagnostics/doctor/diagnose.ts";
import { explainPicker } from "../../diagnostics/explain/explanation.ts";
import { explainRequest } from "../../diagnostics/explain/request.ts";
import { widthOf } from "../print/layout.ts";
import { plain } from "../print/style.ts";
import { BINDINGS } from "./keys.ts";
import { Session } from "./session.ts";
import { sampleOf } from "./trend.ts";

const HOSTILE = "\x1b[2J\x9b0m\u202e字🙂\r\n";

function decisions(...ids) {
  const run = {
    profile: "p",
    winner: "a",
    candidates: ["a"],
    names: [HOSTILE],
    totals: [1],
    votes: [],
    excluded: [],
  };
  const decide = (id) => ({
    id,
    time: NOW.toISOString(),
    model: HOSTILE,
    targetModel: HOSTILE,
    priority: 0,
    runs: [run],
  });
  return { value: { requests: ids.map((id) => explainRequest(decide(id), "epp")), unanswered: [] } };
}

function rowOf(name, broken = false) {
  const scene = new Scene();
  scene.epp.metadata.name = name;
  scene.epp.status.conditions[0].message = HOSTILE;
  if (broken) scene.pool.spec.endpointPickerRef.name = "wrong";
  const snapshot = scene.gather();
  const diagnosis = diagnose(snapshot);
  return {
    key: `llm/${name}`,
    epp: scene.epp,
    samples: [sampleOf(snapshot, 0)],
    snapshot,
    diagnosis,
    explanation: explainPicker(snapshot, diagnosis),
    decisions: decisions("r2", "r1"),
    events: { failure: HOSTILE },
    logs: { value: [{ pod: "p", container: "c", text: `${HOSTILE}\n{"msg":"\\u001b[H"}` }] },
  };
}

const [a, b, c] = [rowOf("a"), rowOf("b", true), rowOf("c")];

function start(route = undefined) {
  const host = {
    now: {
      context: HOSTILE,
      namespace: "llm",
      visited: [],
      pickers: [a, b, c],
      open: b,
      faults: [],
      now: NOW,
    },
    viewState: () => host.now,
    want: (interest) => (host.interest = interest),
    switchNamespace: (namespace) => (host.now = { ...host.now, namespace }),
    copy: (text) => (host.copied = text),
    quit() {},
  };
  const session = new Session(host, route);
  const press = (...keys) => {
    for (const key of keys) session.press(key);
    return session.draw({ columns: 80, rows: 24 }).map(plain).join("\n");
  };
  const change = (changes) => {
    host.now = { ...host.now, ...changes };
    return press();
  };
  return { host, session, press, change };
}

test(
  "whatever is pressed at whatever size, a frame fills the screen exactly, with printable text",
  () => {
    const key = fc.constantFrom(...BINDINGS.flatMap(({ keys }) => keys), "ENTER", "ENTER", "x", "字");
    const size = fc.record({
      columns: fc.integer({ min: 1, max: 200 }),
      rows: fc.integer({ min: 1, max: 60 }),
    });
    const tab = fc.constantFrom(undefined, "overview", "pods", "decisions", "doctor", "config", "logs");
    forAll(
      [tab, fc.array(fc.tuple(key, size))],
      (page, steps) => {
        const { session } = start(page && { page, picker: b.key });
        for (const [pressed, { columns, rows }] of steps) {
          session.press(pressed);
          const lines = session.draw({ columns, rows });
          expect(lines).toHaveLength(rows);
          expect(Math.max(...lines.map(widthOf))).toBeLessThanOrEqual(columns);
          expect(lines.map(plain).join("")).not.toMatch(/[\p{Cc}\u202e]/u);
        }
      },
      60,
    );
  },
  TIMEOUT_MS,
);

test("the selection stays with its picker as others come and go", () => {
  const { press, change } = start();
  expect(press("j")).toContain("▸b ");
  expect(change({ pickers: [b, c] })).toContain("▸b ");
  expect(change({ pickers: [a, c] })).toContain("▸a ");
});

test("sorting by finding puts the worst first, and what is read is what is in view", () => {
  const { press, host } = start();
  expect(press("s", "s", "s")).toContain("FINDING▾");
  expect(host.interest.visible).toEqual(["llm/b", "llm/a", "llm/c"]);
  press("/", ..."!error", "ENTER", "S");
  expect(host.interest.visible).toEqual(["llm/c", "llm/a"]);
  expect(press("/", "q")).toContain("/!errorq");
  expect(press("ESCAPE")).toContain("1/3");
});

test("decisions hold still once the cursor moves, and flow again at the top", () => {
  const { press, change } = start({ page: "decisions", picker: b.key });
  expect(change({ open: { ...b, decisions: decisions("r3", "r2") } })).toMatch(/▸.* r3 /);
  expect(press("j")).toContain("paused");
  expect(change({ open: { ...b, decisions: decisions("r9", "r8") } })).toMatch(/▸.* r2 /);
  expect(press("ENTER")).toContain("Request r2 went");
  expect(press("ESCAPE", "g")).toMatch(/● live[^▸]*▸.* r9 /);
});

test("c copies the whole fix, however it was wrapped", () => {
  const { press, host } = start({ page: "doctor", picker: b.key });
  press("c");
  expect(host.copied).toBe(b.diagnosis.findings[0].fix);
});

test("a picker that is deleted while open says so", () => {
  const { change } = start({ page: "pods", picker: b.key });
  expect(change({ pickers: [a], open: undefined })).toContain("F5EPP llm/b no longer exists");
});

test("help lists every key", () => {
  const { press } = start();
  const pages = press("?") + press("G");
  for (const { help } of BINDINGS) expect(pages).toContain(help);
});

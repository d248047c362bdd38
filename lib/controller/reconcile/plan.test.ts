// The cases that are hard to stage on a real API server. The rest are in test/controller.test.ts.
import { describe, expect, test } from "bun:test";
import { conditionsOf, f5epp, inferencePool } from "../../../test/harness/fixtures.ts";
import { CHILD_KINDS, renderF5EPP } from "../render/children.ts";
import { plan } from "./plan.ts";
import { nextStatus } from "./status.ts";
import { assess } from "./wait.ts";

const OPTIONS = { pickerImage: "picker:test" };
const found = (object) => ({ state: "found", object });
const MISSING = { state: "missing", kindMissing: false };

function stored(name, second = 0, metadata = {}) {
  const epp = f5epp("llm", name);
  const creationTimestamp = `2026-01-01T00:00:0${second}Z`;
  return { ...epp, metadata: { ...epp.metadata, uid: `uid-${name}`, creationTimestamp, ...metadata } };
}

const rendered = (epp) => renderF5EPP(epp, OPTIONS).value;
const deploymentOf = (epp, status = {}) => ({ ...rendered(epp).children.at(-1), status });

function snapshotOf(claimants, deployment = MISSING) {
  const children = CHILD_KINDS.map((kind) => [kind, kind.kind === "Deployment" ? deployment : MISSING]);
  return { claimants, pool: found(inferencePool("llm")), children: new Map(children) };
}

describe("the pool goes to", () => {
  const holders = (claimants, deployment = MISSING) =>
    claimants
      .filter((epp) => "writes" in plan(epp, snapshotOf(claimants, deployment), OPTIONS))
      .map(({ metadata }) => metadata.name);

  test("the oldest claimant", () => expect(holders([stored("a", 2), stored("b", 1)])).toEqual(["b"]));

  test("the one that already serves it, if both were made in the same second", () => {
    const claimants = [stored("a"), stored("b")];
    expect(holders(claimants)).toEqual(["a"]);
    expect(holders(claimants, found(deploymentOf(stored("b"))))).toEqual(["b"]);
  });

  test("the first that was stored, if neither has been touched", () => {
    const claimants = [stored("a", 0, { resourceVersion: "10" }), stored("b", 0, { resourceVersion: "9" })];
    expect(holders(claimants)).toEqual(["b"]);
  });

  test("the next, as soon as the oldest is being deleted", () => {
    const leaving = stored("a", 1, { deletionTimestamp: "2026-01-02T00:00:00Z" });
    expect(holders([leaving, stored("b", 2)], found(deploymentOf(leaving)))).toEqual(["b"]);
  });
});

test("a child that cannot be read is not taken to be missing", () => {
  const snapshot = snapshotOf([stored("a")], { state: "unreadable", reason: "forbidden" });
  expect(plan(stored("a"), snapshot, OPTIONS)).toEqual({
    blocker: { type: "Programmed", reason: "ChildUnreadable", message: "forbidden" },
  });
});

describe("status", () => {
  const epp = stored("a");
  const progress = { rendered: rendered(epp) };
  const at = (hour) => new Date(Date.UTC(2026, 0, 1, hour));

  test("a condition keeps its time until it flips", () => {
    const status = nextStatus(epp, progress, deploymentOf(epp), at(1));
    const next = nextStatus({ ...epp, status }, progress, deploymentOf(epp, { readyReplicas: 1 }), at(2));
    expect(next.conditions.map(({ lastTransitionTime }) => new Date(lastTransitionTime))).toEqual(
      [1, 1, 1, 2].map(at),
    );
  });

  test("another F5EPP's pods do not count", () => {
    const status = nextStatus(epp, progress, deploymentOf(stored("b"), { readyReplicas: 1 }), at(1));
    expect([status.readyReplicas, conditionsOf({ status }).at(-1)]).toEqual([
      0,
      "Available=False/NoReadyPods",
    ]);
  });

  test("passes on why the pods were refused", () => {
    const conditions = [{ type: "ReplicaFailure", status: "True", message: "exceeded quota" }];
    expect(
      nextStatus(epp, progress, deploymentOf(epp, { conditions }), at(1)).conditions.at(-1),
    ).toMatchObject({
      reason: "PodsRefused",
      message: "exceeded quota",
    });
  });
});

describe("--wait", () => {
  const blocked = (reason) => ({
    ...stored("a"),
    status: { conditions: [{ type: "Available", status: "False", reason, message: "why" }] },
  });

  test("gives a controller a moment, and then says that none runs", () => {
    expect(assess(stored("a"), [], 1000).state).toBe("waiting");
    expect(assess(stored("a"), [], 20_000)).toEqual({
      state: "failed",
      detail: expect.stringContaining("kubectl epp watch -n llm"),
    });
  });

  test("waits for a pool to come, but not for one that is taken", () => {
    expect(assess(blocked("PoolNotFound"), [], 20_000).state).toBe("waiting");
    expect(assess(blocked("PoolAlreadyBound"), [], 0).state).toBe("failed");
  });

  test("points at the log of a pod that keeps crashing", () => {
    const containerStatuses = [{ name: "epp", state: { waiting: { reason: "CrashLoopBackOff" } } }];
    const pod = { metadata: { namespace: "llm", name: "picker" }, status: { containerStatuses } };
    expect(assess(blocked("NoReadyPods"), [pod], 0).detail).toContain(
      "kubectl logs -n llm picker --previous -c epp",
    );
  });
});

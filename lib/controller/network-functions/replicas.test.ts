import { expect, test } from "bun:test";
import { functionSet } from "../../../test/harness/fixtures.ts";
import { functionFor, pickForDeletion, replicaSetStatusOf } from "./replicas.ts";
import { shortfallsOf } from "./shortfall.ts";

const at = (minute) => new Date(Date.UTC(2026, 0, 1, 0, minute));

function storedSet(spec = {}, status = { observedGeneration: 1 }) {
  const set = functionSet("edge", spec);
  return { ...set, metadata: { ...set.metadata, uid: "set", generation: 1 }, status };
}

/** A function that has run well on a target of its own since minute 1, but for what is given. */
function nf(
  name,
  { target = name, phase = "Running", ready = "True", since = 1, created = 0, ...metadata } = {},
) {
  const made = functionFor(storedSet());
  const conditions = ready
    ? [{ type: "Ready", status: ready, lastTransitionTime: at(since).toISOString() }]
    : [];
  return {
    metadata: { ...made.metadata, name, creationTimestamp: at(created).toISOString(), ...metadata },
    spec: { ...made.spec, targetName: target },
    status: { phase, conditions },
  };
}

const namesOf = (functions) => functions.map(({ metadata }) => metadata.name);

test("scaling down takes the least useful first", () => {
  const functions = [
    nf("no target", { target: "", phase: "Pending", ready: "" }),
    nf("not Running", { phase: "Pending", ready: "" }),
    nf("not Ready", { ready: "False" }),
    nf("crowded", { target: "shared", since: 2 }),
    nf("Ready lately", { since: 9 }),
    nf("newest", { created: 1 }),
    nf("veteran", { target: "shared" }),
  ];
  expect(namesOf(pickForDeletion(functions.toReversed(), 7))).toEqual(namesOf(functions));
});

test("scaling down leaves the targets evenly loaded", () => {
  const on = (target, count) => Array.from({ length: count }, () => nf(target));
  expect(namesOf(pickForDeletion([...on("a", 4), ...on("b", 3)], 5)).sort()).toEqual([
    "a",
    "a",
    "a",
    "b",
    "b",
  ]);
});

test("ReplicaFailure keeps its time, and other conditions are kept", () => {
  const theirs = { type: "Theirs", status: "True" };
  const failure = { reason: "FailedDelete", message: "no" };
  const first = replicaSetStatusOf(storedSet({}, { conditions: [theirs] }), [], failure, at(1));
  expect(first.conditions).toMatchObject([theirs, { type: "ReplicaFailure", ...failure }]);
  expect(replicaSetStatusOf(storedSet({}, first), [], failure, at(2))).toEqual(first);
  expect(replicaSetStatusOf(storedSet({}, first), [], undefined, at(2)).conditions).toEqual([theirs]);
});

test("each function that is not available is explained, once", () => {
  const functions = [
    nf("well"),
    nf("leaving", { ready: "False", deletionTimestamp: at(5).toISOString() }),
    nf("refused", { ready: "False" }),
    nf("failed", { phase: "Failed" }),
    nf("strayed", { labels: {} }),
    nf("young", { since: 9 }),
  ];
  const shortfalls = shortfallsOf({ set: storedSet({ minReadySeconds: 120 }), functions }, at(10));
  expect(shortfalls.map(({ reason, functions }) => `${reason}: ${functions}`)).toEqual([
    "NotReady: refused",
    "FunctionsFailed: failed",
    "Relabelled: strayed",
    "WarmingUp: young",
  ]);
  expect(shortfallsOf({ set: storedSet({ replicas: 1 }), functions: [nf("well")] }, at(10))).toEqual([]);
});

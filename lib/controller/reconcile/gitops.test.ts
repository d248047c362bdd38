// The health checks in deploy/gitops, on the statuses that a pass of the controller gives.
import { afterAll, expect, test } from "bun:test";
import { join } from "node:path";
import { isCelError, run } from "@bufbuild/cel";
import { LuaFactory } from "wasmoon";
import { parse } from "yaml";
import { ROOT } from "../../../test/harness/binary.ts";
import { Scene } from "../../../test/harness/scene.ts";
import { MANAGER } from "../../cluster/api/names.ts";
import { plan } from "./plan.ts";
import { nextStatus } from "./status.ts";

const shipped = async (file) => parse(await Bun.file(join(ROOT, "deploy/gitops", file)).text());
const [argoConfig, kustomization] = [
  await shipped("argocd-cm.yaml"),
  await shipped("flux-kustomization.yaml"),
];

const lua = await new LuaFactory().createEngine({ enableProxy: false });
afterAll(() => lua.global.close());

function argoHealth(epp) {
  lua.global.set("obj", epp);
  const key = `resource.customizations.health.${epp.apiVersion.split("/")[0]}_${epp.kind}`;
  return lua.doString(argoConfig.data[key]);
}

/** In Flux's order. With no status at all its own evaluator gives an error, on which Flux waits too. */
function fluxHealth(epp) {
  const check = kustomization.spec.healthCheckExprs.find(
    ({ apiVersion, kind }) => apiVersion === epp.apiVersion && kind === epp.kind,
  );
  for (const verdict of ["inProgress", "failed", "current"]) {
    const result = run(check[verdict], epp);
    if (isCelError(result)) throw result;
    if (result) return verdict;
  }
  return "inProgress";
}

const READY = { replicas: 1, updatedReplicas: 1, readyReplicas: 1 };
const STARTING = { replicas: 1, updatedReplicas: 1 };
const ROLLING = { replicas: 2, updatedReplicas: 1, readyReplicas: 1 };
const OVERDUE = {
  conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }],
};
const REFUSED = { conditions: [{ type: "ReplicaFailure", status: "True", message: "exceeded quota" }] };
const MISSING = { state: "missing" };

function reconciled(pods, { spec = {}, pool, supplied, appliedAgoMs = 120_000 } = {}) {
  const { epp, deployment, pool: object } = new Scene();
  Object.assign(epp.spec, spec, supplied && { eppConfig: { configMapRef: { name: "mine" } } });
  deployment.status = { observedGeneration: 1, ...pods };
  deployment.metadata.managedFields = [
    { manager: MANAGER, time: new Date(Date.now() - appliedAgoMs).toISOString() },
  ];
  const snapshot = { pool: pool ?? { state: "found", object }, claimants: [epp], children: new Map() };
  const progress = plan(epp, snapshot, { pickerImage: "picker:1" }, supplied);
  return { ...epp, status: nextStatus(epp, progress, deployment, new Date()) };
}

const edited = (epp) => ({ ...epp, metadata: { ...epp.metadata, generation: epp.metadata.generation + 1 } });

/** F5 documents the four conditions, and neither their reasons nor an observedGeneration. */
function byF5(...states) {
  const types = ["Accepted", "ResolvedRefs", "Programmed", "Available"];
  const conditions = states.map((status, index) => ({
    type: types[index],
    status,
    reason: "Its",
    message: "own",
  }));
  return { ...new Scene().epp, status: { conditions } };
}

test.each([
  ["no status", { ...new Scene().epp, status: undefined }, "Progressing", "inProgress", "the controller"],
  ["a ready pod", reconciled(READY), "Healthy", "current", "1 of 1"],
  ["a starting pod", reconciled(STARTING), "Progressing", "inProgress", "no pod of"],
  ["a rollout", reconciled(ROLLING), "Progressing", "inProgress", "still run"],
  ["a stalled rollout", reconciled({ ...ROLLING, ...OVERDUE }), "Degraded", "failed", "doctor"],
  [
    "a stall that was just reverted",
    reconciled({ ...ROLLING, ...OVERDUE }, { appliedAgoMs: 500 }),
    "Progressing",
    "inProgress",
    "still run",
  ],
  [
    "a stall and an outage",
    reconciled({ ...ROLLING, ...OVERDUE, readyReplicas: 0 }),
    "Degraded",
    "failed",
    "doctor",
  ],
  ["a first pod that never starts", reconciled({ ...STARTING, ...OVERDUE }), "Degraded", "failed", "doctor"],
  ["pods that are refused", reconciled(REFUSED), "Degraded", "inProgress", "quota"],
  [
    "an invalid spec",
    reconciled(READY, { spec: { podTemplate: { spec: { hostPID: true } } } }),
    "Degraded",
    "failed",
    "hostPID",
  ],
  ["no pool", reconciled(READY, { pool: MISSING }), "Degraded", "inProgress", "no InferencePool"],
  ["no ConfigMap", reconciled(READY, { supplied: MISSING }), "Degraded", "inProgress", "no ConfigMap"],
  [
    "an invalid ConfigMap",
    reconciled(READY, { supplied: { state: "found", object: {} } }),
    "Degraded",
    "inProgress",
    "no key",
  ],
  ["an edit since it was ready", edited(reconciled(READY)), "Progressing", "inProgress", "the controller"],
  [
    "an edit since it stalled",
    edited(reconciled({ ...ROLLING, ...OVERDUE })),
    "Progressing",
    "inProgress",
    "the controller",
  ],
  ["F5's ready picker", byF5("True", "True", "True", "True"), "Healthy", "current", "own"],
  ["F5's starting picker", byF5("True", "True", "True", "False"), "Progressing", "inProgress", "own"],
  ["F5's refusal", byF5("False"), "Degraded", "failed", "own"],
  ["F5's first condition", byF5("True"), "Progressing", "inProgress", "the controller"],
  ["no conditions", byF5(), "Progressing", "inProgress", "the controller"],
])("Argo CD and Flux judge an F5EPP with %s", async (_, object, status, verdict, says) => {
  const epp = JSON.parse(JSON.stringify(object));
  expect(await argoHealth(epp)).toEqual({ status, message: expect.stringContaining(says) });
  expect(fluxHealth(epp)).toBe(verdict);
});

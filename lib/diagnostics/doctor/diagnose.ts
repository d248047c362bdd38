import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import { CRD, crdNameOf, displayName, keyOf, typeMeta } from "../../cluster/kube/objects.ts";
import { type SetSnapshot, shortfallsOf } from "../../controller/network-functions/shortfall.ts";
import { itemsOf, objectOf } from "../snapshot/inventory.ts";
import {
  type ClusterSnapshot,
  hasF5EPP,
  type PickerSnapshot,
  type ServingSnapshot,
} from "../snapshot/snapshot.ts";
import { CLUSTER_CHECKS, PICKER_CHECKS, POOL_CHECKS, SERVER_CHECKS } from "./catalogue.ts";
import { type Check, unknown } from "./check.ts";
import { GATES } from "./checks/conditions/checks.ts";
import { CONTROLLER_CHECKS } from "./checks/controller/checks.ts";
import { somethingChecked } from "./checks/controller/coverage.ts";
import { poolDefined } from "./checks/controller/definitions.ts";
import { FUNCTION_CHECKS } from "./checks/functions/checks.ts";
import type { Diagnosis, Finding, NotChecked } from "./finding.ts";
import { bySeverity, judge } from "./judge.ts";

/** What a finding is about when it is about no object of the user's. */
const DEFINITION = { ...typeMeta(CRD), metadata: { name: crdNameOf(F5EPP_KIND) } };

/** Every check on one picker. `connection` is the flags that aim a fix's kubectl at the same cluster. */
export function diagnose(snapshot: PickerSnapshot, connection: readonly string[] = []): Diagnosis {
  const { epp, locate } = snapshot;
  const context = { object: epp, pickers: [keyOf(epp.metadata)], locate, connection };
  const [blocker] = judge(GATES, snapshot, context).findings;
  if (!blocker) return judge(PICKER_CHECKS, snapshot, context);
  const held = PICKER_CHECKS.map(
    (check): Check =>
      check.code === blocker.code || CONTROLLER_CHECKS.includes(check)
        ? check
        : {
            ...check,
            run: () =>
              unknown(`the spec does not describe the running picker until ${blocker.code} is fixed`),
          },
  );
  return judge(held, snapshot, context);
}

/** The checks that apply to a picker, to a pool with no F5EPP, or to model servers with no pool. */
export function diagnoseServing(snapshot: ServingSnapshot, connection: readonly string[]): Diagnosis {
  if (hasF5EPP(snapshot)) return diagnose(snapshot, connection);
  const object = objectOf(snapshot.pool) ?? itemsOf(snapshot.workloads)[0]?.object ?? DEFINITION;
  const context = { object, pickers: [], locate: snapshot.locate, connection };
  return judge(snapshot.poolName ? POOL_CHECKS : SERVER_CHECKS, snapshot, context);
}

/** Every picker, other pool and model server, and what lies between them. A cause that several share is reported once. */
export function diagnoseAll(
  cluster: ClusterSnapshot,
  pickers: readonly PickerSnapshot[],
  connection: readonly string[] = [],
): Diagnosis {
  const checks: Check<ClusterSnapshot>[] = [
    ...CLUSTER_CHECKS,
    ...(pickers.length + cluster.others.length === 0 ? [poolDefined, somethingChecked] : []),
  ];
  return mergeDiagnoses([
    judge(checks, cluster, { object: DEFINITION, pickers: [], locate: cluster.locate, connection }),
    ...pickers.map((picker) => diagnose(picker, connection)),
    ...cluster.others.map((serving) => diagnoseServing(serving, connection)),
  ]);
}

/** What was checked besides the pickers: pools as `namespace/name`, and workloads as `namespace/kind/name`. */
export function subjectsOf(others: readonly ServingSnapshot[]): { pools: string[]; modelServers: string[] } {
  const workloads = others.flatMap(({ poolName, workloads }) => (poolName ? [] : itemsOf(workloads)));
  return {
    pools: others.flatMap(({ namespace, poolName: name }) => (name ? [keyOf({ namespace, name })] : [])),
    modelServers: [
      ...new Set(workloads.map(({ object }) => `${object.metadata.namespace}/${displayName(object)}`)),
    ],
  };
}

export function diagnoseSets(
  snapshots: readonly SetSnapshot[],
  now: Date,
  connection: readonly string[] = [],
): Diagnosis {
  return mergeDiagnoses(
    snapshots.map((snapshot) => {
      const { set } = snapshot;
      return judge(
        FUNCTION_CHECKS,
        { set, shortfalls: shortfallsOf(snapshot, now) },
        { object: set, pickers: [], connection },
      );
    }),
  );
}

export function mergeDiagnoses(diagnoses: readonly Diagnosis[]): Diagnosis {
  const sameCause = ({ code, object, field, message, fix }: Finding): string =>
    JSON.stringify([code, object, field, message, fix]);
  const all = bySeverity(diagnoses.flatMap(({ findings }) => findings));
  const findings = combined(all, sameCause);
  const notChecked = combined(
    diagnoses.flatMap(({ notChecked }) => notChecked),
    ({ code, reason }) => `${code} ${reason}`,
  );
  // A claim has passed only if it held wherever it applied.
  const notPassed = new Set([
    ...[...all, ...notChecked].map(({ code }) => code),
    ...all.flatMap(({ explains }) => explains),
  ]);
  const passed = [...new Set(diagnoses.flatMap(({ passed }) => passed))].filter(
    (code) => !notPassed.has(code),
  );
  return {
    findings,
    notChecked: notChecked.sort((a, b) => a.code.localeCompare(b.code)),
    passed: passed.sort(),
  };
}

function combined<T extends Finding | NotChecked>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return [...Map.groupBy(items, keyOf).values()].map((group) => ({
    ...(group[0] as T),
    pickers: [...new Set(group.flatMap(({ pickers }) => pickers))],
  }));
}

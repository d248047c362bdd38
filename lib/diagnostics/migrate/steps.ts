import { pickerName } from "../../cluster/api/names.ts";
import type { KubeObject } from "../../cluster/kube/objects.ts";
import { byHand, commentedOut, kubectlEpp, on, type Shell, sh } from "../doctor/shell.ts";
import type { OldPicker } from "./old-picker.ts";
import { routesTo, shiftTraffic } from "./traffic.ts";

/** The sidecar of llm-d's standalone mode, which clients call with no Gateway between. */
const PROXY = /proxy|envoy|gateway/;

export interface MigrationStep {
  id: "start" | "attach" | "canary" | "cutover" | "retire" | "back";
  title: string;
  commands: Shell[];
}

/** Until `retire` both pickers run, so a gateway that is late to see a change still reaches one. */
export function stepsFor(
  old: OldPicker,
  epp: KubeObject,
  pool: string,
  canaryPercent: number,
): MigrationStep[] {
  const from = old.pool.metadata;
  const routes = routesTo(old.routes, from);
  const shift = (percent: number): Shell[] =>
    routes.length > 0
      ? routes.map((route) => shiftTraffic(route, from, pool, percent))
      : [
          byHand(
            `In each route to InferencePool ${from.name}, give it the weight ${100 - percent}, and ${pool} the weight ${percent}.`,
          ),
        ];
  const doctor = sh`${kubectlEpp(from.namespace)} doctor ${pickerName(pool)}`;
  // A standby of these pickers is never ready, so `rollout status` would not return.
  const isReady = sh`${on(old.workload, "wait")} --for=${"jsonpath={.status.readyReplicas}"} --timeout=5m`;
  const stop = sh`${on(old.workload, "scale")} --replicas=0`;
  return [
    {
      id: "start",
      title:
        "Create the objects, with --apply or kubectl apply, and wait for the new picker. It gets no traffic yet",
      commands: [sh`${on(epp, "wait")} --for=condition=Available --timeout=5m`],
    },
    {
      id: "attach",
      title: "Add the new pool to the routes with no weight, and check that the gateway accepts it",
      commands: [...shift(0), doctor],
    },
    {
      id: "canary",
      title: `Send it ${canaryPercent}% of the requests, and watch them`,
      commands: [...shift(canaryPercent), doctor],
    },
    { id: "cutover", title: "Send it all of them", commands: shift(100) },
    {
      id: "retire",
      title: "Stop the old picker, once its last response has ended",
      // Where no command has moved the traffic, the old picker may still have all of it.
      commands:
        routes.length > 0 && !old.sidecars.some((name) => PROXY.test(name))
          ? [stop]
          : [
              byHand("Run this only when no route or client uses the old picker or its proxy:"),
              commentedOut(stop),
            ],
    },
    {
      id: "back",
      title: "The way back, from any step",
      commands: [
        sh`${on(old.workload, "scale")} --replicas=${Math.max(1, old.replicas)}`,
        // Pasted as a whole, the traffic must not return to a picker that has not come back.
        ...(routes.length > 0
          ? [shift(0).reduce((before, command) => sh`${before} && ${command}`, isReady)]
          : [isReady, ...shift(0)]),
      ],
    },
  ];
}

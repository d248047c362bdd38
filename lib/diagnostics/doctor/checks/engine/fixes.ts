// Changes to a model server. Each one restarts its pods.

import { controllerOf, type Deployment } from "../../../../cluster/kube/objects.ts";
import type { Path } from "../../../../core/schema/problem.ts";
import { isReady } from "../../../snapshot/servers.ts";
import type { Fault } from "../../check.ts";
import { byHand, commentedOut, editByHand, on, patch, quote, type Shell, setField, sh } from "../../shell.ts";
import type { KnownServer, Server } from "./servers.ts";

type Target = { container: string; takesArgs: boolean };

/** A fault's place: the container, in the workload. */
export function inContainer(
  server: KnownServer,
  target: Target = server.settings,
): Pick<Fault, "object" | "path"> {
  return { object: server.object, path: containerPath(server, target) ?? server.path };
}

/** A later flag overrides an earlier one, so appending is enough. */
export function addFlags(server: KnownServer, flags: string[], target: Target = server.settings): Shell[] {
  const path = containerPath(server, target);
  const advice = `add ${flags.map(quote).join(" ")} to the command of container ${target.container}`;
  if (!path || !target.takesArgs || !isEditable(server)) return edit(server, advice);
  const hasArgs = server.template.containers.find(({ name }) => name === target.container)?.args;
  if (!hasArgs) return restarting(server, setField(server.object, [...path, "args"], flags));
  const additions = flags.map((value) => ({ op: "add", path: `/${path.join("/")}/args/-`, value }));
  return restarting(server, patch(server.object, additions, "json"));
}

export function setVariable(server: KnownServer, name: string, value: string): Shell[] {
  const { container } = server.settings;
  // "kubectl set env" knows only the built-in kinds.
  return isEditable(server) && server.object.apiVersion === "apps/v1"
    ? restarting(server, sh`${on(server.object, "set", "env")} -c ${container} ${`${name}=${value}`}`)
    : edit(server, `set ${name}=${value} in container ${container}`);
}

/** For what no one command can do. An operator would undo a change to the workload that it owns. */
export function edit(server: Server, advice: string): Shell[] {
  const owner = controllerOf(server.object);
  if (isEditable(server)) return editByHand(server.object, `${advice}:`);
  return [
    byHand(`${advice}, in ${owner ? `${owner.kind} ${owner.name}` : `the manifest of ${server.name}`}`),
  ];
}

function restarting(server: Server, change: Shell): Shell[] {
  return stopsServing(server)
    ? [byHand(`This stops every pod of ${server.name} before a new one is ready:`), commentedOut(change)]
    : [change];
}

/** Whether a rollout would leave the workload with no ready pod. */
function stopsServing({ object, pods }: Server): boolean {
  const ready = pods.filter(({ pod }) => isReady(pod)).length;
  if (ready === 0) return false;
  // The other kinds replace their pods in place, one at a time.
  if (object.kind !== "Deployment") return ready === 1;
  const { strategy, replicas = 1 } = (object as Deployment).spec;
  const { maxUnavailable = "25%" } = strategy?.rollingUpdate ?? {};
  const unavailable = String(maxUnavailable).endsWith("%")
    ? Math.floor((replicas * Number.parseInt(String(maxUnavailable), 10)) / 100)
    : Number(maxUnavailable);
  return strategy?.type === "Recreate" || unavailable >= replicas;
}

function isEditable({ object }: Server): boolean {
  return object.kind !== "Pod" && !controllerOf(object);
}

function containerPath({ path, template }: Server, { container }: Target): Path | undefined {
  const index = template.containers.findIndex(({ name }) => name === container);
  return index < 0 ? undefined : [...path, "spec", "containers", index];
}

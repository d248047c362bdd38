// Changes to a model server. Each one restarts its pods.

import { controllerOf, type Deployment, type KubeObject } from "../../../../cluster/kube/objects.ts";
import type { Path } from "../../../../core/schema/problem.ts";
import { isReady } from "../../../snapshot/servers.ts";
import { containersAt, type DeclaredContainer } from "../../../workload/workload.ts";
import type { Fault } from "../../check.ts";
import {
  byHand,
  commentedOut,
  editByHand,
  on,
  patch,
  pointerTo,
  quote,
  type Shell,
  setField,
  sh,
} from "../../shell.ts";
import type { KnownServer, Server } from "./servers.ts";

type Target = { container: string; takesArgs: boolean };

/** A fault's place: the container, in the workload. */
export function inContainer(
  server: Server,
  { container }: Pick<Target, "container"> = { container: server.settings?.container ?? "" },
): Pick<Fault, "object" | "path"> {
  return { object: server.object, path: declared(server, container)?.path ?? server.path };
}

/** A later flag overrides an earlier one, so appending is enough. */
export function addFlags(server: KnownServer, flags: string[], target: Target = server.settings): Shell[] {
  const { path, container } = declared(server, target.container) ?? {};
  const advice = `add ${flags.map(quote).join(" ")} to the command of container ${target.container}`;
  if (!path || !target.takesArgs || !isEditable(server)) return edit(server, advice);
  if (container?.args) {
    const additions = flags.map((value) => ({ op: "add", path: pointerTo([...path, "args", "-"]), value }));
    return restarting(server, patch(patched(server), additions, "json"));
  }
  // New arguments would replace those that an operator gives by default.
  if (server.workload?.isPredicted) return edit(server, advice);
  return restarting(server, setField(server.object, [...path, "args"], flags));
}

/** For a flag that takes no value, and has no opposite. */
export function removeFlag(server: KnownServer, flag: string): Shell[] {
  const { path = [], container } = declared(server, server.settings.container) ?? {};
  const [only, ...more] = (["command", "args"] as const).flatMap((list) =>
    (container?.[list] ?? []).flatMap((word, index) =>
      word === flag ? pointerTo([...path, list, index]) : [],
    ),
  );
  if (!only || more.length > 0 || !isEditable(server)) return edit(server, `remove ${flag}`);
  // The test keeps a second run from removing the next argument.
  const operations = [
    { op: "test", path: only, value: flag },
    { op: "remove", path: only },
  ];
  return restarting(server, patch(patched(server), operations, "json"));
}

/** `value` is text, or the pod's field that holds it. */
export function setVariable(
  server: KnownServer,
  name: string,
  value: string | { fieldPath: string },
  { container }: Pick<Target, "container"> = server.settings,
): Shell[] {
  const isText = typeof value === "string";
  // "kubectl set env" knows only the built-in kinds.
  if (isText && isEditable(server) && server.object.apiVersion === "apps/v1")
    return restarting(server, sh`${on(server.object, "set", "env")} -c ${container} ${`${name}=${value}`}`);
  const variable = isText ? { name, value } : { name, valueFrom: { fieldRef: value } };
  const place = isEditable(server) && declared(server, container);
  if (!place)
    return edit(
      server,
      `set ${name}${isText ? `=${value}` : ` from ${value.fieldPath}`} in container ${container}`,
    );
  // The other variables are not repeated, since they may hold credentials.
  const { env } = place.container;
  const index = env?.findIndex((each) => each.name === name) ?? -1;
  const step = env ? [index < 0 ? "-" : index] : [];
  return restarting(
    server,
    setField(patched(server), [...place.path, "env", ...step], env ? variable : [variable]),
  );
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

/** Undefined where an operator builds the whole container, so that the object has no such field. */
function declared({ path, template, workload }: Server, name: string): DeclaredContainer | undefined {
  const containers = workload?.isPredicted ? workload.overrides : containersAt(template, [...path, "spec"]);
  return containers?.[name];
}

/** An operator's fields move between versions, so kubectl is given KIND.VERSION.GROUP. */
function patched({ object, workload }: Server): KubeObject {
  return workload?.isPredicted
    ? { ...object, kind: `${object.kind}.${object.apiVersion.split("/")[1]}` }
    : object;
}

/** Sets a field of a container. `advice` says the same, for where no patch can. */
export function setInContainer(
  server: Server,
  name: string,
  field: string,
  value: unknown,
  advice: string,
): Shell[] {
  const place = isEditable(server) && declared(server, name);
  return place
    ? restarting(server, setField(patched(server), [...place.path, field], value))
    : edit(server, `in container ${name}, ${advice}`);
}

/** Sets a field of the pod template: `["spec", "enableServiceLinks"]`. */
export function setInTemplate(server: Server, field: Path, value: unknown, advice: string): Shell[] {
  const canPatch = isEditable(server) && !server.workload?.isPredicted;
  return canPatch
    ? restarting(server, setField(server.object, [...server.path, ...field], value))
    : edit(server, advice);
}

/** A workload's own selector cannot be changed, and so nor can a label that it names. */
export function setLabel(server: Server, key: string, value: string): Shell[] {
  const advice = `give its pods the label ${key}=${value}`;
  const { matchLabels = {} } = (server.object as Partial<Deployment>).spec?.selector ?? {};
  return key in matchLabels && key in server.labels
    ? [byHand(`Create ${server.name} anew, with ${key}=${value} in its selector and its pods' labels.`)]
    : setInTemplate(server, ["metadata", "labels", key], value, advice);
}

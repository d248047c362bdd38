// Which pods the new pool is to hold.

import { type Deployment, displayName, labelSelector, type Pod } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { type Labels, selects } from "../../core/labels.ts";
import type { ConfigMaps } from "../workload/environment.ts";
import { type Following, followingOf } from "../workload/followers.ts";
import { halfOf } from "../workload/half.ts";
import { type ModelServer, readModelServer } from "../workload/model-server.ts";
import type { EngineSetting } from "../workload/setting.ts";
import {
  labelsOf,
  nameOfWorkload,
  POD_INDEX_LABEL,
  selectsWorkload,
  type Workload,
  withLabels,
} from "../workload/workload.ts";

/** A workload of the namespace, with what its pod template says. */
export interface Member extends Workload {
  labels: Labels;
  pod: Pod["spec"];
  server: ModelServer | undefined;
  following: Following | undefined;
}

/** The parts of the object that `--from` names. */
export type Source = readonly [Member, ...Member[]];

/** `running` is one of the workload's pods. It corrects what was predicted of an operator. */
export function memberOf(workload: Workload, configMaps: ConfigMaps, running?: Pod): Member {
  const actual = workload.isPredicted ? running : undefined;
  const pod = actual?.spec ?? workload.template.spec ?? { containers: [] };
  const following = followingOf(pod, workload, configMaps);
  const predicted = Object.entries(labelsOf(workload));
  const labels = {
    ...Object.fromEntries(
      actual
        ? predicted.flatMap(([key]) =>
            actual.metadata.labels?.[key] ? [[key, actual.metadata.labels[key]]] : [],
          )
        : predicted,
    ),
    ...(following?.exceptFirst && { [POD_INDEX_LABEL]: "0" }),
  };
  return {
    ...workload,
    template: withLabels(workload.template, labels),
    labels,
    pod,
    following,
    server: readModelServer(pod, configMaps),
  };
}

export function takesRequests({ server, following }: Member): boolean {
  return (
    server !== undefined &&
    server.program !== "dynamo.frontend" &&
    (!following || Boolean(following.exceptFirst))
  );
}

interface Membership {
  selector: EngineSetting<Labels>;
  mode: EngineSetting<string>;
  /** Where gateways send requests. In a disaggregated pool, those are the decode pods. */
  entry: Member;
}

/** The source's own pods, and those that prefill or decode for it. `given` is the user's selector. */
export function membership(parts: Source, others: readonly Member[], given?: Labels): Membership {
  const serving = parts.filter(takesRequests);
  const own = serving.length > 0 ? serving : [parts[0]];
  const selected = given ? own.filter(({ labels }) => selects({ matchLabels: given }, labels)) : own;
  const [source] = selected;
  if (!source) {
    throw new Invalid(
      `--selector does not match the pods of ${displayName(parts[0].object)}, whose labels are ${labelSelector(own[0]?.labels ?? {})}`,
    );
  }
  const isWhole = selected.some((part) => isCounterpart(source, part, {}));
  const partners = isWhole
    ? []
    : others.filter(
        (other) => (takesRequests(other) || !other.following) && isCounterpart(source, other, given),
      );
  const members = [...selected, ...partners];
  const isSplit = isWhole || partners.length > 0;
  if (partOf(source) === "prefill" && !isSplit && !given) {
    throw new Invalid(
      `${nameOfWorkload(source)} only prefills, and no workload here decodes the same model; give --selector with labels that both have`,
    );
  }

  const selector = given ? { value: given, from: "--selector" } : selectorOf(source, members);
  const outsider = [...parts, ...others].find(
    (other) => !members.includes(other) && selectsWorkload(selector.value, other),
  );
  if (!given && (outsider || Object.keys(selector.value).length === 0)) {
    const problem = outsider
      ? `${labelSelector(selector.value) || "a selector for them"} would also match ${nameOfWorkload(outsider)}`
      : "their pods share no label";
    throw new Invalid(
      `cannot select the pods of ${namesOf(members)}: ${problem}; give them a label of their own, or choose with --selector`,
    );
  }
  return {
    selector,
    mode: isSplit ? { value: "disaggregated", from: `the roles of ${namesOf(members)}` } : { from: "" },
    entry: members.find((member) => partOf(member) !== "prefill") ?? source,
  };
}

function selectorOf(source: Member, members: readonly Member[]): { value: Labels; from: string } {
  const { matchLabels, matchExpressions = [] } = (source.object as Partial<Deployment>).spec?.selector ?? {};
  // An operator's selector is for what it creates, which need not be these pods alone.
  const isOwn = members.length === 1 && !source.following && !source.identity;
  if (isOwn && matchLabels && matchExpressions.length === 0)
    return { value: matchLabels, from: "spec.selector" };
  const shared = Object.fromEntries(
    Object.entries(source.labels).filter(
      ([key, value]) =>
        !CHANGES_WITH_RELEASES.test(key) && members.every(({ labels }) => labels[key] === value),
    ),
  );
  // Older releases of Dynamo's operator do not set the class, and the type says as much.
  if (shared["nvidia.com/dynamo-component-type"]) delete shared["nvidia.com/dynamo-component-class"];
  return { value: shared, from: `the pod labels of ${namesOf(members)}` };
}

/** A pool that selected by one of these would empty at the next upgrade. */
const CHANGES_WITH_RELEASES = /(version|chart|hash|revision)$/;

function isCounterpart(source: Member, other: Member, given: Labels | undefined): boolean {
  // A Dynamo worker that is given no role decodes.
  const halves = [source, other].map(
    (each) => partOf(each) ?? (each.server?.engine === "dynamo" && takesRequests(each) ? "decode" : ""),
  );
  if (halves.sort().join() !== "decode,prefill") return false;
  if (given) return selects({ matchLabels: given }, other.labels);
  const [ours, theirs] = [source.server, other.server];
  return (
    ours?.model.value !== undefined &&
    ours.model.value === theirs?.model.value &&
    ours.engine === theirs.engine
  );
}

export function partOf({ server, labels }: Member): "prefill" | "decode" | undefined {
  return halfOf(server, labels);
}

function namesOf(members: readonly Member[]): string {
  return members.map(nameOfWorkload).join(" and ");
}

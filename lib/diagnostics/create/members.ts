// Which pods the new pool is to hold.

import { displayName, type KubeObject, labelSelector, type Pod } from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { type LabelSelector, type Labels, selects } from "../../core/labels.ts";
import { roleOf } from "../../picker/engines/roles.ts";
import type { ModelServer } from "../workload/model-server.ts";
import type { EngineSetting } from "../workload/setting.ts";

/** A workload of the namespace, with what its pod template says. */
export interface Member {
  object: KubeObject;
  selector: LabelSelector;
  labels: Labels;
  pod: Pod["spec"];
  server: ModelServer | undefined;
}

interface Membership {
  selector: EngineSetting<Labels>;
  mode: EngineSetting<string>;
  /** Where gateways send requests. In a disaggregated pool, those are the decode pods. */
  entry: Member;
}

/** The source's own pods, and those that prefill or decode for it. `given` is the user's selector. */
export function membership(source: Member, others: readonly Member[], given?: Labels): Membership {
  if (given && !selects({ matchLabels: given }, source.labels)) {
    throw new Invalid(
      `--selector does not match the pods of ${displayName(source.object)}, whose labels are ${labelSelector(source.labels)}`,
    );
  }
  const partners = others.filter((other) => isCounterpart(source, other, given));
  const members = [source, ...partners];
  if (partOf(source) === "prefill" && partners.length === 0 && !given) {
    throw new Invalid(
      `${displayName(source.object)} only prefills, and no workload here decodes the same model; give --selector with labels that both have`,
    );
  }

  const selector = given ? { value: given, from: "--selector" } : selectorOf(source, partners);
  const outsider = others.find(
    (other) => !members.includes(other) && selects({ matchLabels: selector.value }, other.labels),
  );
  if (!given && (outsider || Object.keys(selector.value).length === 0)) {
    const problem = outsider
      ? `${labelSelector(selector.value) || "a selector for them"} would also match ${displayName(outsider.object)}`
      : "their pods share no label";
    throw new Invalid(
      `cannot select the pods of ${namesOf(members)}: ${problem}; give them a label of their own, or choose with --selector`,
    );
  }
  return {
    selector,
    mode:
      partners.length > 0
        ? { value: "disaggregated", from: `the roles of ${namesOf(members)}` }
        : { from: "" },
    entry: members.find((member) => partOf(member) === "decode") ?? source,
  };
}

function selectorOf(source: Member, partners: readonly Member[]): { value: Labels; from: string } {
  const { matchLabels, matchExpressions = [] } = source.selector;
  if (partners.length === 0 && matchLabels && matchExpressions.length === 0)
    return { value: matchLabels, from: "spec.selector" };
  const shared = Object.entries(source.labels).filter(
    ([key, value]) =>
      !CHANGES_WITH_RELEASES.test(key) && partners.every(({ labels }) => labels[key] === value),
  );
  return { value: Object.fromEntries(shared), from: `the pod labels of ${namesOf([source, ...partners])}` };
}

/** A pool that selected by one of these would empty at the next upgrade. */
const CHANGES_WITH_RELEASES = /(version|chart|hash|revision)$/;

function isCounterpart(source: Member, other: Member, given: Labels | undefined): boolean {
  if ([partOf(source), partOf(other)].sort().join() !== "decode,prefill") return false;
  if (given) return selects({ matchLabels: given }, other.labels);
  const [ours, theirs] = [source.server, other.server];
  return (
    ours?.model.value !== undefined &&
    ours.model.value === theirs?.model.value &&
    ours.engine === theirs.engine
  );
}

function partOf({ server, labels }: Member): string | undefined {
  const flagged = server?.role.value;
  if (flagged === "prefill" || flagged === "decode") return flagged;
  const { label, prefill, decode } = roleOf(labels);
  if (prefill === decode || !label) return undefined;
  return prefill ? "prefill" : "decode";
}

function namesOf(members: readonly Member[]): string {
  return members.map(({ object }) => displayName(object)).join(" and ");
}

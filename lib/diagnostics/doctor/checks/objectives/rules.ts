import type { InferenceModelRewrite } from "../../../../cluster/api/objectives.ts";
import { nearest, type Path } from "../../../../core/schema/problem.ts";
import { some } from "../../../../core/words.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { readModelServer } from "../../../workload/model-server.ts";
import { type Check, type Fault, SKIP, unknown } from "../../check.ts";
import { byHand, editByHand, setField } from "../../shell.ts";
import { isImplementation, poolRoutesOf } from "../wiring/gateways.ts";
import { reasonFor, whenAttached } from "./accepted.ts";

function applied(rewrites: readonly InferenceModelRewrite[]): InferenceModelRewrite[] {
  return rewrites.filter((rewrite) => reasonFor(rewrite).reason === "Accepted");
}

/** Every name that the pool answers to, or why that is not known. */
function servedNames({ workloads, serverPods, report, configMap }: PickerSnapshot): Set<string> | string {
  const specs = [
    ...itemsOf(workloads).map(({ template }) => template.spec),
    ...itemsOf(serverPods).map(({ pod }) => pod.spec),
  ];
  const live = (objectOf(report)?.endpoints ?? []).flatMap(({ model, adapters = [] }) => [
    ...(model ? [model] : []),
    ...adapters,
  ]);
  const names = new Set(live);
  for (const spec of specs) {
    const server = spec && readModelServer(spec, (name) => objectOf(configMap(name))?.data);
    if (server?.program === "dynamo.frontend") continue;
    if (!server?.servedNames.value) return "the model servers' flags do not say which names they serve";
    for (const name of server.servedNames.value) names.add(name);
  }
  return specs.length > 0 ? names : "no model server was found to compare with";
}

/** Adapters come and go at run time, and engines report only those in use. */
function takesAdapters({ workloads, serverPods }: PickerSnapshot): boolean {
  const specs = [
    ...itemsOf(workloads).map(({ template }) => template.spec),
    ...itemsOf(serverPods)
      .slice(0, 1)
      .map(({ pod }) => pod.spec),
  ];
  return /enable[-_]lora|lora[-_](modules|paths)/i.test(JSON.stringify(specs));
}

export const targetsServed: Check = {
  code: "EPP704",
  severity: "error",
  claim: "Every rewrite's target is served",
  explanation:
    "A request that is rewritten to a name that no model server has gets 404. The names are taken from the servers' flags and from their metrics. Where the servers take LoRA adapters, any name might be one, so the targets are not checked.",
  run: whenAttached(["rewrites"], (rewrites, snapshot) => {
    const names = servedNames(snapshot);
    if (typeof names === "string") return unknown(names);
    const faults = applied(rewrites).flatMap((object) =>
      (object.spec?.rules ?? []).flatMap(({ targets = [] }, rule) =>
        targets.flatMap(({ modelRewrite }, index): Fault | Fault[] => {
          if (names.has(modelRewrite)) return [];
          const path = ["spec", "rules", rule, "targets", index, "modelRewrite"];
          const meant = nearest(modelRewrite, [...names]);
          return {
            object,
            path,
            // The servers for it may be in other files.
            severity: snapshot.source === "files" ? "warning" : "error",
            message: `No model server serves ${modelRewrite}, so requests rewritten to it get 404`,
            evidence: [`the pool serves ${some([...names], 5)}`],
            fix: meant
              ? [setField(object, path, meant)]
              : editByHand(object, "Rewrite to one of those, or add the name to --served-model-name."),
          };
        }),
      ),
    );
    return faults.length > 0 && takesAdapters(snapshot)
      ? unknown("the model servers take LoRA adapters, whose names are not all known")
      : faults;
  }),
};

export const rulesReachable: Check = {
  code: "EPP705",
  severity: "warning",
  claim: "Every rewrite rule can match",
  explanation:
    "A request is rewritten once: by an Exact match before a rule with no matches, then by the oldest resource, then by the first rule. So a rule never applies when earlier ones take all of its models. Exact also means that * is no wildcard.",
  run: whenAttached(["rewrites"], (rewrites) => {
    const age = ({ metadata }: InferenceModelRewrite): string =>
      `${metadata.creationTimestamp} ${metadata.name}`;
    // Undefined stands for every model.
    const takenBy = new Map<string | undefined, string>();
    return applied(rewrites)
      .sort((a, b) => (age(a) < age(b) ? -1 : 1))
      .flatMap((object) =>
        (object.spec?.rules ?? []).flatMap(({ matches = [] }, index): Fault | Fault[] => {
          const path: Path = ["spec", "rules", index];
          const self = `rule ${index} of ${object.metadata.name}`;
          const models = matches.length > 0 ? matches.map(({ model }) => model?.value) : [undefined];
          const reasons = models.map((model) => {
            const taker = takenBy.getOrInsert(model, self);
            if (taker !== self) return `${taker} already takes ${model ?? "every model"}`;
            return model?.includes("*")
              ? `${model} is compared letter for letter; for every model, leave out matches`
              : undefined;
          });
          if (reasons.includes(undefined)) return [];
          return {
            object,
            path,
            message: "This rule can never match",
            evidence: reasons.slice(0, 3) as string[],
            fix: editByHand(object, "Remove or correct one of the rules."),
          };
        }),
      );
  }),
};

export const gatewayTakesRewrites: Check = {
  code: "EPP707",
  severity: "warning",
  claim: "The gateway passes rewritten requests on",
  explanation:
    "NGINX Gateway Fabric takes only the destination from a picker's answer, and sends the request's original body. Rewrites are accepted, and change nothing. Serve the alias on the model servers instead.",
  run: whenAttached(["rewrites"], (rewrites, snapshot) => {
    if (snapshot.routes.state === "unreadable") return unknown(snapshot.routes);
    const parents = poolRoutesOf(snapshot).flatMap(({ parents }) => parents);
    if (parents.length === 0) return SKIP;
    const nginx = parents.find((parent) => isImplementation(parent, "nginx"));
    return (nginx ? applied(rewrites) : []).map((object) => ({
      object,
      message:
        "NGINX Gateway Fabric discards rewritten bodies, so this InferenceModelRewrite has no effect there",
      evidence: [`the pool is routed through Gateway ${nginx?.ref.name}`],
      fix: [
        byHand(
          "Add the names that clients send to the model servers' --served-model-name, and remove the rewrite.",
        ),
      ],
    }));
  }),
};

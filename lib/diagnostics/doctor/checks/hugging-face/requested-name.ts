import { itemsOf } from "../../../snapshot/inventory.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import { apply } from "../../shell.ts";
import { addFlags, inContainer } from "../engine/fixes.ts";
import { eachKnownServer, unsure } from "../engine/servers.ts";
import { isLoaded } from "./loading.ts";

export const requestedName: Check = {
  code: "EPP311",
  severity: "warning",
  claim: "Requests name the model as F5's picker knows its tokenizer",
  explanation:
    "F5's picker is reported to look the tokenizer up by each request's model field, even when one is pinned. Clients that use an alias then get no cache routing. What works is to serve the pinned name too, and to rewrite the alias to it with an InferenceModelRewrite.",
  causedBy: ["EPP310"],
  run(snapshot) {
    const { spec, vendor, namespace, rewrites } = snapshot;
    const pinned = spec.tokenizer.name;
    if (vendor !== "f5" || !pinned) return SKIP;
    if (isLoaded(snapshot)) return PASS;
    return eachKnownServer(snapshot, (server) => {
      const { value: names, from } = server.settings.servedNames;
      if (!names) return unsure(server, { from });
      if (names.includes(pinned)) return PASS;
      const rule = {
        matches: names.map((value) => ({ model: { value } })),
        targets: [{ modelRewrite: pinned }],
      };
      const rewrite = {
        apiVersion: "inference.networking.x-k8s.io/v1alpha2",
        kind: "InferenceModelRewrite",
        metadata: { namespace, name: `${spec.poolRef.name}-tokenizer` },
        spec: { poolRef: { name: spec.poolRef.name }, rules: [rule] },
      };
      const isRewritten = JSON.stringify(itemsOf(rewrites)).includes(
        `"modelRewrite":${JSON.stringify(pinned)}`,
      );
      // SGLang takes a single name.
      const kept = server.settings.program.endsWith("vllm") ? names : [];
      return {
        ...inContainer(server),
        inferred: true,
        message: "Requests name the model otherwise than the pinned tokenizer, so they get no cache routing",
        evidence: [`${server.name} serves ${names.join(", ")}, and the pin is ${pinned}`],
        fix: [
          ...addFlags(server, ["--served-model-name", pinned, ...kept]),
          ...(isRewritten ? [] : [apply(rewrite)]),
        ],
      };
    });
  },
};

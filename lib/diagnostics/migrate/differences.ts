// What a migration keeps, changes and loses, apart from the routing configuration.
import { pickerName } from "../../cluster/api/names.ts";
import { ATTACHMENT_KINDS } from "../../cluster/api/objectives.ts";
import { displayName, type KubeObject } from "../../cluster/kube/objects.ts";
import { some } from "../../core/words.ts";
import { type OldPicker, ofKind } from "./old-picker.ts";
import type { PodSettings } from "./pod-settings.ts";
import { routesTo } from "./traffic.ts";

export interface Differences {
  carriedOver: string[];
  changed: string[];
  noEquivalent: string[];
}

/** Flags that the new objects express, or that only wire the old process up. */
const SETTLED_FLAGS =
  /^(pool-.*|config-(file|text)|model-server-metrics-port|refresh-metrics-interval|ha-enable-leader-election|zap-.*|v|grpc(-health)?-port|metrics-port|secure-serving|metrics-endpoint-auth|health-checking|allow-experimental-plugins)$/;
const SETTLED_VARIABLES = /^(NAMESPACE|POD_NAME|HF_TOKEN)$/;

function isDeployedByTool({ metadata: { labels = {}, annotations = {} } }: KubeObject): boolean {
  return [...Object.keys(labels), ...Object.keys(annotations)].some((key) =>
    /helm\.sh|argoproj\.io|fluxcd\.io/.test(key),
  );
}

export function differencesOf(old: OldPicker, pool: string, pod: PodSettings): Differences {
  const { name } = old.pool.metadata;
  const routes = routesTo(old.routes, old.pool.metadata);
  const policies = [...new Set(old.policies.map(({ kind, metadata }) => `${kind} ${metadata.name}`))];
  const legacy = ofKind(old.policies, ...ATTACHMENT_KINDS);
  const elsewhere = routes.filter(
    ({ metadata }) => (metadata.namespace ?? old.pool.metadata.namespace) !== old.pool.metadata.namespace,
  );
  // Only names are shown, because a value may be a secret.
  const flags = [...old.flags]
    .filter(([flag, value]) => !SETTLED_FLAGS.test(flag) && value !== "false")
    .map(([flag]) => `--${flag}`);
  const variables = old.variables.filter((variable) => !SETTLED_VARIABLES.test(variable));
  const lines = (...candidates: (string | false)[]): string[] => candidates.filter((line) => line !== false);
  return {
    carriedOver: lines(
      `the pods, ports and failure mode of InferencePool ${name}, in a second pool, ${pool}`,
      policies.length > 0 && `${some(policies, 6)}: the new picker obeys those that name the old pool`,
      ...pod.carriedOver,
    ),
    changed: lines(
      "the new picker starts without knowing what the pods have cached, and while traffic is split neither picker sees the other's requests in flight",
      `metrics come from the Service ${pickerName(pool)}, port 9090; scrape it, and make autoscaling queries sum both pickers before the canary`,
      "a DestinationRule, NetworkPolicy or GKE policy that names the old pool or picker needs a twin for the new one",
      old.isLlmD &&
        legacy.length > 0 &&
        `the new picker obeys ${some(legacy.map(displayName))}, which llm-d ignores wherever its own CRDs are installed`,
      "a request's model-rewrite header is dropped; if your gateway sets it, add model-rewrite to EPP_TRUST in spec.podTemplate",
      !pod.trustsKvTransfer &&
        "a request's kv_transfer_params are dropped; if a coordinator sets them, add kv-transfer to EPP_TRUST",
      old.replicas > 2 && `2 replicas run in place of ${old.replicas}: one leads, and one stands by`,
      routes.length === 0 &&
        `no HTTPRoute to ${name} was found, so the steps cannot patch one. Clients that call the old picker's own proxy, as in llm-d's standalone mode, need a Gateway or "kubectl epp proxy" first`,
      elsewhere.length > 0 &&
        `${some(elsewhere.map(displayName))} is in another namespace; its ReferenceGrant must allow the pool ${pool} too`,
      (!old.workload.metadata.uid || [...routes, ...old.policies].some(isDeployedByTool)) &&
        "if Helm or GitOps deploys the routes, objectives or rewrites, a sync undoes these steps and an uninstall deletes them; move them out of that release first",
    ),
    noEquivalent: lines(
      flags.length > 0 && `the flags ${flags.join(", ")}`,
      variables.length > 0 && `the environment variables ${variables.join(", ")}`,
      old.sidecars.length > 0 &&
        `the sidecars ${old.sidecars.join(", ")}; the picker tokenizes and estimates latency itself, and has no proxy in its pod`,
    ),
  };
}

// The values of llm-d's router charts and of upstream's inferencepool chart.
import { z } from "zod";
import { INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import {
  appliesTo,
  INFERENCE_OBJECTIVE,
  LLM_D_OBJECTIVE,
  POLICY_KINDS,
} from "../../cluster/api/objectives.ts";
import type { Ref } from "../../cluster/kube/client.ts";
import { DEPLOYMENT, groupOf, type KubeObject, typeMeta } from "../../cluster/kube/objects.ts";
import { type Located, toYaml } from "../../cluster/manifest/yaml.ts";
import { Invalid } from "../../core/failure.ts";
import { isObject, type JsonObject, mergeMaps } from "../../core/json.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import { HTTP_ROUTE } from "../snapshot/kinds.ts";
import { CHART_DEFAULT_FILE, type OldPicker, ofKind, parseFlags, tokenSecretIn } from "./old-picker.ts";

const isOn = z.object({ enabled: z.boolean().default(false) }).prefault({});
const targetPorts = z
  .array(z.object({ number: z.int() }))
  .min(1)
  .default([{ number: 8000 }]);
const matchLabels = z
  .record(z.string(), z.coerce.string())
  .refine((labels) => Object.keys(labels).length > 0, "is empty; name the labels of the model servers' pods");
const objectives = z.array(z.object({ name: z.string(), priority: z.int().optional() })).default([]);

const secretKeyRef = z.object({ name: z.string(), key: z.string() }).optional();

const picker = z.object({
  replicas: z.int().default(1),
  /** A map, or in upstream's earlier charts a list of names and values. */
  flags: z.unknown().optional(),
  env: z.array(z.object({ name: z.string(), valueFrom: z.object({ secretKeyRef }).optional() })).default([]),
  pluginsConfigFile: z.string().default(CHART_DEFAULT_FILE),
  pluginsCustomConfig: z.record(z.string(), z.string()).default({}),
  metricsDataSource: z.looseObject({}).optional(),
  resources: z.object({ requests: z.object({ memory: z.coerce.string().optional() }).optional() }).optional(),
  tolerations: z.array(z.looseObject({})).optional(),
});

const llmDValues = z
  .object({
    router: z.object({
      epp: picker.prefault({}),
      modelServers: z.object({
        matchLabels,
        targetPorts,
        type: z.string().default("vllm"),
        protocol: z.enum(["http"]).optional(),
      }),
      inferencePool: z.object({ failureMode: z.string().default("FailOpen") }).prefault({}),
      inferenceObjectives: objectives,
      latencyPredictor: isOn,
      tokenizer: isOn,
    }),
    httpRoute: z.object({ create: z.boolean().default(false) }).prefault({}),
  })
  .transform(({ router: { epp, modelServers, inferencePool, ...rest }, httpRoute }) => ({
    ...epp,
    ...modelServers,
    ...inferencePool,
    ...rest,
    hasRoute: httpRoute.create,
  }));

const upstreamValues = z
  .object({
    inferenceExtension: picker
      .extend({
        failureMode: z.string().default("FailOpen"),
        latencyPredictor: isOn,
        inferenceObjectives: objectives,
      })
      .prefault({}),
    inferencePool: z.object({
      modelServers: z.object({ matchLabels }),
      targetPorts,
      modelServerType: z.string().default("vllm"),
    }),
    experimentalHttpRoute: isOn,
    inferenceObjectives: objectives,
  })
  .transform(({ inferenceExtension, inferencePool, experimentalHttpRoute, inferenceObjectives }) => ({
    ...inferenceExtension,
    ...inferencePool.modelServers,
    targetPorts: inferencePool.targetPorts,
    type: inferencePool.modelServerType,
    inferenceObjectives: [...inferenceExtension.inferenceObjectives, ...inferenceObjectives],
    tokenizer: { enabled: false },
    hasRoute: experimentalHttpRoute.enabled,
  }));

type Values = z.output<typeof llmDValues> | z.output<typeof upstreamValues>;

export function isHelmValues(value: unknown): boolean {
  const sections = ["router", "httpRoute", "inferenceExtension", "inferencePool"];
  return isObject(value) && value.kind === undefined && sections.some((section) => section in value);
}

/** Later files win, as in Helm. `objects` are the manifests that were given beside them. */
export function oldPickerFromValues(
  files: readonly Located[],
  release: Ref,
  objects: readonly KubeObject[],
): OldPicker {
  const merged = files.reduce<JsonObject>((base, { value }) => mergeMaps(base, value as JsonObject), {});
  const isLlmD = "router" in merged;
  const checked = isLlmD ? validate(llmDValues, merged) : validate(upstreamValues, merged);
  if (!checked.ok)
    throw new Invalid(
      `${checked.problems.map(formatProblem).join("\n")}\ngive every values file of the release with -f, in Helm's order`,
    );
  const values = checked.value;

  const { name, namespace } = release;
  const service = `${name.slice(0, 40)}-epp`;
  const pool = {
    ...typeMeta(INFERENCE_POOL),
    metadata: release,
    spec: {
      selector: { matchLabels: values.matchLabels },
      targetPorts: values.targetPorts,
      endpointPickerRef: { name: service, failureMode: values.failureMode },
    },
  };
  const backend = { group: groupOf(INFERENCE_POOL), kind: INFERENCE_POOL.kind, name };
  const chartRoute = {
    ...typeMeta(HTTP_ROUTE),
    metadata: release,
    spec: { rules: [{ backendRefs: [backend] }] },
  };
  const chartObjectives = values.inferenceObjectives.map(({ name: objective, priority }) => ({
    ...typeMeta(isLlmD ? LLM_D_OBJECTIVE : INFERENCE_OBJECTIVE),
    metadata: { name: objective, namespace },
    spec: { priority, poolRef: { name } },
  }));
  return {
    pool,
    workload: { ...typeMeta(DEPLOYMENT), metadata: { name: service, namespace } },
    replicas: values.replicas,
    isLlmD,
    flags: parseFlags(wordsOf(values.flags)),
    variables: values.env.map((variable) => variable.name),
    sidecars: (["latencyPredictor", "tokenizer"] as const).filter((sidecar) => values[sidecar].enabled),
    memory: values.resources?.requests?.memory,
    placement: { tolerations: values.tolerations },
    tokenSecret: tokenSecretIn(values.env),
    config: configOf(values, isLlmD),
    engine: values.type,
    routes: [...(values.hasRoute ? [chartRoute] : []), ...ofKind(objects, HTTP_ROUTE)],
    policies: [
      ...chartObjectives,
      ...ofKind(objects, ...POLICY_KINDS).filter((policy) => appliesTo(policy, release)),
    ],
  };
}

function wordsOf(flags: unknown): string[] {
  const pairs = Array.isArray(flags)
    ? flags.filter(isObject).map(({ name, value }) => [name, value])
    : Object.entries(flags ?? {});
  return pairs.map(([name, value]) => `--${name}=${value}`);
}

function configOf(values: Values, isLlmD: boolean): OldPicker["config"] {
  const { pluginsConfigFile: file, pluginsCustomConfig, latencyPredictor, metricsDataSource } = values;
  const text = pluginsCustomConfig[file];
  if (typeof text === "string") return { text, from: `pluginsCustomConfig[${file}]` };
  if (file !== CHART_DEFAULT_FILE || latencyPredictor.enabled)
    throw new Invalid(
      `the chart, and not these values, holds ${file}; run "helm get manifest RELEASE | kubectl epp migrate -f -"`,
    );
  return defaultConfig(isLlmD, metricsDataSource);
}

/** What both projects run when they are given no configuration. */
export function defaultConfig(isLlmD: boolean, scrape?: object): NonNullable<OldPicker["config"]> {
  const weights = { "queue-scorer": 2, "kv-cache-utilization-scorer": 2, "prefix-cache-scorer": 3 };
  const config = {
    apiVersion: isLlmD ? "llm-d.ai/v1alpha1" : "inference.networking.x-k8s.io/v1alpha1",
    kind: "EndpointPickerConfig",
    plugins: [
      ...Object.keys(weights).map((type) => ({ type })),
      ...(scrape ? [{ type: "metrics-data-source", parameters: scrape }] : []),
    ],
    schedulingProfiles: [
      {
        name: "default",
        plugins: Object.entries(weights).map(([pluginRef, weight]) => ({ pluginRef, weight })),
      },
    ],
  };
  return { text: toYaml(config), from: "the default configuration" };
}

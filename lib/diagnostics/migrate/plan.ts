// From the old picker to the objects that replace it. No I/O.
import { ENGINE_NAMES, type EngineName } from "../../cluster/api/choices.ts";
import { F5EPP_KIND, INFERENCE_POOL, type InferencePool } from "../../cluster/api/kinds.ts";
import { PORTS, pickerName } from "../../cluster/api/names.ts";
import { REPLACES_POOL } from "../../cluster/api/objectives.ts";
import { CONFIG_MAP, type ConfigMap, typeMeta } from "../../cluster/kube/objects.ts";
import { parseYaml, report, toYaml } from "../../cluster/manifest/yaml.ts";
import { renderF5EPP } from "../../controller/render/children.ts";
import { Invalid } from "../../core/failure.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import { DEFAULT_PICKER_IMAGE } from "../../core/version.ts";
import { loadRouting, type RoutingConfig } from "../../picker/config/load.ts";
import {
  POOL_CONFIG_API_VERSION,
  POOL_CONFIG_FILE,
  type PoolConfig,
} from "../../picker/config/pool-config.ts";
import {
  PROCESS_CONFIG_FILE,
  type ProcessConfig,
  processConfig,
} from "../../picker/config/process-config.ts";
import type { Planned } from "../create/write.ts";
import { type Differences, differencesOf } from "./differences.ts";
import { defaultConfig } from "./helm-values.ts";
import type { OldPicker } from "./old-picker.ts";
import { podSettingsOf } from "./pod-settings.ts";
import { type MigrationStep, stepsFor } from "./steps.ts";

export interface MigrationChoices {
  newPool?: string;
  engine?: EngineName;
  routing: "keep" | "generated";
  canary: number;
}

export interface Migration extends Differences {
  objects: Planned[];
  steps: MigrationStep[];
}

/** Labels by which a deployment tool would take the new pool for its own, and prune it. */
const OWNERSHIP_LABELS = /app\.kubernetes\.io|helm\.sh|argoproj\.io|fluxcd\.io/;

export function planMigration(old: OldPicker, choices: MigrationChoices): Migration {
  const { name, namespace } = old.pool.metadata;
  const { newPool: pool = `${name}-f5` } = choices;
  if (pool === name || pickerName(pool) === old.workload.metadata.name)
    throw new Invalid(`--new-pool ${pool} would take the old picker's names; choose another`);

  const { text, from } = old.config ?? defaultConfig(old.isLlmD);
  // llm-d gives its own defaults to a file with upstream's apiVersion too.
  const poolYaml = old.isLlmD ? text.replace(POOL_CONFIG_API_VERSION, "llm-d.ai/v1alpha1") : text;
  const [document = { value: {}, locate: () => from }] = parseYaml(poolYaml, from);
  const engine = choices.engine ?? engineOf(old, document.value);
  const loaded = loadRouting(document.value, { engine });
  const keeps = choices.routing === "keep";
  if (!loaded.ok && keeps) {
    const problems = loaded.problems.map((problem) => report(document, problem));
    throw new Invalid(
      `${problems.join("\n")}\nchange these in a copy of the manifests, or pass --routing generated for this picker's own routing`,
    );
  }
  const routing = loaded.ok ? loaded.value : undefined;

  const settings = settingsOf(old, engine, routing, poolYaml);
  const configMap: ConfigMap = {
    ...typeMeta(CONFIG_MAP),
    metadata: { name: `${pool}-routing`, namespace },
    data: { [POOL_CONFIG_FILE]: poolYaml, [PROCESS_CONFIG_FILE]: toYaml(settings) },
  };
  const { mode, blockSize, server } = settings;
  const secret = old.tokenSecret ?? old.server?.tokenSecret.value;
  const hfTokenSecret = secret && { name: secret.name, key: secret.key ?? "HF_TOKEN" };
  const pod = podSettingsOf(old, keeps ? routing : undefined, poolYaml);
  const spec = {
    poolRef: { name: pool },
    engine,
    mode,
    blockSize,
    replicas: Math.min(Math.max(old.replicas, 1), 2),
    ...(keeps
      ? {
          eppConfig: { configMapRef: { name: configMap.metadata.name } },
          tokenizer: hfTokenSecret && routing?.settings.tokenizer && { hfTokenSecret },
        }
      : {
          tokenizer: { name: routing?.settings.tokenizer?.name, hfTokenSecret },
          server: {
            ...server,
            modelServerMetricsPort: server.modelServerMetricsPort ?? old.pool.spec.targetPorts[0]?.number,
          },
        }),
    podTemplate: pod.podTemplate,
  };
  const epp = { ...typeMeta(F5EPP_KIND), metadata: { name: pickerName(pool), namespace }, spec };
  const rendered = renderF5EPP(epp, { pickerImage: DEFAULT_PICKER_IMAGE });
  if (!rendered.ok) throw new Invalid(rendered.problems.map(formatProblem).join("\n"));

  const differences = differencesOf(old, pool, pod);
  if (!choices.engine && !old.engine && !old.server)
    differences.changed.push(
      `no model server was found, so the engine is taken to be ${engine}; --engine sets it`,
    );
  if (keeps) {
    differences.carriedOver.push(`the routing configuration, from ${from}`);
    differences.changed.unshift(...(routing?.notes ?? []).map(formatProblem));
    if (routing?.settings.tokenizer && !secret)
      differences.changed.push(
        "the new picker downloads the tokenizer, and has no Hugging Face token; for a gated model, set spec.tokenizer.hfTokenSecret",
      );
    if (routing?.settings.zmq?.listen)
      differences.changed.push(
        "the pods push cache events to the old picker's address; until they are pointed at the new one, it goes by the prompts that it sent",
      );
  } else {
    differences.noEquivalent.unshift(
      `the plugins, weights and flow control of ${from}: the generated profile takes their place`,
    );
  }
  return {
    objects: [
      [INFERENCE_POOL, twinOf(old.pool, pool)],
      ...(keeps ? [[CONFIG_MAP, configMap] as const] : []),
      [F5EPP_KIND, epp],
    ],
    ...differences,
    steps: stepsFor(old, epp, pool, choices.canary),
  };
}

function twinOf({ metadata, spec }: InferencePool, name: string): InferencePool {
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !OWNERSHIP_LABELS.test(key));
  return {
    ...typeMeta(INFERENCE_POOL),
    metadata: {
      name,
      namespace: metadata.namespace,
      ...(labels.length > 0 && { labels: Object.fromEntries(labels) }),
      annotations: { [REPLACES_POOL]: metadata.name },
    },
    spec: {
      ...spec,
      endpointPickerRef: {
        name: pickerName(name),
        port: { number: PORTS.extProc },
        failureMode: spec.endpointPickerRef?.failureMode,
      },
    },
  };
}

function engineOf({ engine, server, flags }: OldPicker, config: unknown): EngineName {
  const { plugins } = config as Partial<PoolConfig>;
  const configured = Array.isArray(plugins)
    ? plugins.map((plugin) => plugin?.parameters?.defaultEngine).find(Boolean)
    : undefined;
  const byMetric = flags.get("total-queued-requests-metric")?.split(":")[0];
  const name = String(server?.engine ?? configured ?? byMetric ?? engine ?? "vllm");
  const known = ENGINE_NAMES.find((each) => each === name);
  if (known) return known;
  throw new Invalid(
    `the model servers run ${name}, whose metrics are not built in; describe them in core-metrics-extractor's engineConfigs, and pass --engine vllm`,
  );
}

/** epp.yaml. Without a metrics port each server is scraped where it serves, as the old picker did. */
function settingsOf(
  { flags, server }: OldPicker,
  engine: EngineName,
  routing: RoutingConfig | undefined,
  poolYaml: string,
): ProcessConfig {
  const isSplit = routing
    ? routing.profiles.stages.some(({ stage }) => stage === "prefill")
    : poolYaml.includes("prefill-filter");
  const checked = validate(processConfig, {
    engine,
    mode: isSplit ? "disaggregated" : "aggregated",
    blockSize: routing?.settings.index?.blockSize ?? server?.blockSize.value,
    server: {
      modelServerMetricsPort: Number(flags.get("model-server-metrics-port")) || undefined,
      refreshMetricsInterval: flags.get("refresh-metrics-interval"),
    },
  });
  if (checked.ok) return checked.value;
  throw new Invalid(
    `the old picker's flags do not carry over: ${checked.problems.map(formatProblem).join("; ")}`,
  );
}

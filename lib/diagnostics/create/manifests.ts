// The objects that `create` writes. Each holds only what was asked for: the defaults stay the server's to fill in.
import { F5EPP_KIND, INFERENCE_POOL, type InferencePool, type StoredF5EPP } from "../../cluster/api/kinds.ts";
import { PORTS, pickerName } from "../../cluster/api/names.ts";
import type { RenderingSettings } from "../../cluster/api/tokenizer.ts";
import type { Ref } from "../../cluster/kube/client.ts";
import { typeMeta } from "../../cluster/kube/objects.ts";
import type { Labels } from "../../core/labels.ts";

export interface PickerChoices {
  pool: string;
  engine: string;
  mode?: string;
  blockSize?: number;
  natsUrl?: string;
  tokenizer?: string;
  rendering?: RenderingSettings;
  hfTokenSecret?: { name: string; key?: string };
  modelServerMetricsPort?: number;
  replicas?: number;
  /** Where the engines publish cache events, if the picker would not try that port by itself. */
  eventsPort?: number;
  scrapesOverTls?: boolean;
}

export interface PoolChoices {
  selector: Labels;
  targetPort: number;
}

export function f5eppFor(metadata: Ref, choices: PickerChoices): StoredF5EPP {
  const { tokenizer, hfTokenSecret, modelServerMetricsPort } = choices;
  const plugins = [
    choices.eventsPort && { name: "zmq-wire", parameters: { port: choices.eventsPort } },
    choices.scrapesOverTls && { type: "metrics-data-source", parameters: { scheme: "https" } },
  ].filter(Boolean);
  const tokenizerSpec = { name: tokenizer || undefined, hfTokenSecret, ...choices.rendering };
  const spec = {
    poolRef: { name: choices.pool },
    engine: choices.engine,
    mode: choices.mode,
    blockSize: choices.blockSize,
    natsURL: choices.natsUrl,
    tokenizer: Object.values(tokenizerSpec).some(Boolean) ? tokenizerSpec : undefined,
    server: modelServerMetricsPort === undefined ? undefined : { modelServerMetricsPort },
    replicas: choices.replicas,
    eppConfig: plugins.length > 0 ? { config: { plugins } } : undefined,
  };
  return { ...typeMeta(F5EPP_KIND), metadata, spec };
}

export function poolFor(metadata: Ref, { selector, targetPort }: PoolChoices): InferencePool {
  const spec = {
    selector: { matchLabels: { ...selector } },
    targetPorts: [{ number: targetPort }],
    endpointPickerRef: { name: pickerName(metadata.name), port: { number: PORTS.extProc } },
  };
  return { ...typeMeta(INFERENCE_POOL), metadata, spec };
}

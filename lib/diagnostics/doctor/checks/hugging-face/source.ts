// Which tokenizer the picker wants, and with which token.
import { RENDER_ON_PODS, type RenderingSettings } from "../../../../cluster/api/tokenizer.ts";
import type { Container, Deployment } from "../../../../cluster/kube/objects.ts";
import { renderF5EPP } from "../../../../controller/render/children.ts";
import { validate } from "../../../../core/schema/validate.ts";
import { DEFAULT_PICKER_IMAGE } from "../../../../core/version.ts";
import { loadRouting } from "../../../../picker/config/load.ts";
import { POOL_CONFIG_FILE } from "../../../../picker/config/pool-config.ts";
import { PROCESS_CONFIG_FILE, processConfig } from "../../../../picker/config/process-config.ts";
import { snapshotAt } from "../../../../picker/tokenizer/hub-cache.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { pickerContainer } from "../../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { repositoryOf } from "../../../workload/repository.ts";
import type { Fault } from "../../check.ts";
import { byHand, kubectl, on, patch, type Shell, sh } from "../../shell.ts";
import { parseWrittenConfig } from "../configuration/source.ts";
import { addFlags } from "../engine/fixes.ts";
import { knownServersOf, loadOf, serversOf } from "../engine/servers.ts";
import { secretObject, writeSecret } from "../secrets.ts";

export interface TokenRef {
  name: string;
  key: string;
}

/** As it runs, or with no Deployment to look at, as the spec would make it. */
export function picker({ deployment, epp }: PickerSnapshot): Container | undefined {
  if (deployment.state === "found") return pickerContainer(deployment.object.spec.template.spec);
  const rendered = renderF5EPP(epp, { pickerImage: DEFAULT_PICKER_IMAGE, allowPrivilegedPods: true });
  const made = rendered.ok ? rendered.value.children.find(({ kind }) => kind === "Deployment") : undefined;
  return pickerContainer((made as Deployment | undefined)?.spec.template.spec);
}

/** With a ConfigMap of the user's own, its files decide whether a tokenizer loads, and which. Undefined without one. */
function suppliedTokenizer({
  spec,
  config,
}: PickerSnapshot): { isUsed: boolean; name?: string; rendering: RenderingSettings } | undefined {
  const configMap = spec.eppConfig?.configMapRef && objectOf(config);
  if (!configMap) return undefined;
  const pool = parseWrittenConfig(configMap, POOL_CONFIG_FILE);
  const process = parseWrittenConfig(configMap, PROCESS_CONFIG_FILE);
  const routing = pool.ok ? loadRouting(pool.value, { engine: spec.engine }) : pool;
  const settings = process.ok ? validate(processConfig, process.value) : process;
  if (!routing.ok || !settings.ok) return undefined;
  const { tokenizer, zmq, nats } = routing.value.settings;
  const name = settings.value.tokenizer.name || tokenizer?.name;
  return { isUsed: Boolean(name ?? tokenizer ?? zmq ?? nats), name, rendering: settings.value.tokenizer };
}

export function usesHub(snapshot: PickerSnapshot): boolean {
  const settings = renderingOf(snapshot);
  return snapshot.spec.tokenizer.source !== "local" && settings !== undefined && !settings.renderer;
}

/** Undefined for a picker that tokenizes nothing. */
export function renderingOf(snapshot: PickerSnapshot): RenderingSettings | undefined {
  const supplied = suppliedTokenizer(snapshot);
  if (!supplied) return snapshot.spec.tokenizer;
  return supplied.isUsed || supplied.rendering.renderer ? supplied.rendering : undefined;
}

export function setRendering({ epp, spec, vendor }: PickerSnapshot, tokenizer: object): Shell[] {
  if (vendor === "f5")
    return [
      byHand(
        "F5's picker has no such setting; remove the engine's flag, or mount a local tokenizer that renders the same",
      ),
    ];
  if (!spec.eppConfig?.configMapRef) return [patch(epp, { spec: { tokenizer } })];
  const fields = Object.keys(tokenizer).map((field) => `tokenizer.${field}`);
  return [
    byHand(
      `set ${fields.join(", ")} to match the engine, in ${PROCESS_CONFIG_FILE} of ConfigMap ${spec.eppConfig.configMapRef.name}`,
    ),
  ];
}

export function askThePods(snapshot: PickerSnapshot): Shell[] {
  const servers = knownServersOf(snapshot);
  if (snapshot.spec.engine === "dynamo")
    return [byHand("run vllm launch render for the model, and put its URL in spec.tokenizer.renderer")];
  const enable = servers.flatMap((server) =>
    server.settings.rendering.servesRendering ? [] : addFlags(server, ["--enable-scale-out"]),
  );
  return [
    ...(snapshot.vendor === "f5" ? [] : enable),
    ...setRendering(snapshot, { renderer: RENDER_ON_PODS }),
  ];
}

/** The token may also be handed over by the pod template. */
export function tokenRef(snapshot: PickerSnapshot): TokenRef | undefined {
  if (!usesHub(snapshot)) return undefined;
  const { tokenizer, podTemplate } = snapshot.spec;
  if (tokenizer.hfTokenSecret || !podTemplate) return tokenizer.hfTokenSecret;
  const ref = picker(snapshot)?.env?.find(({ name }) => name === "HF_TOKEN")?.valueFrom?.secretKeyRef;
  return ref?.name ? { name: ref.name, key: ref.key } : undefined;
}

/** The name that an unpinned picker would take from the engine's metrics. */
export function servedName(snapshot: PickerSnapshot): string | undefined {
  const names = serversOf(snapshot).map(
    (server) => loadOf(server, snapshot)?.model ?? server.settings?.servedNames.value?.[0],
  );
  const name = objectOf(snapshot.report)?.endpoints.find(({ model }) => model)?.model ?? names.find(Boolean);
  return (snapshot.vendor !== "f5" && snapshotAt(name ?? "")?.repository) || name;
}

export function wantedName(snapshot: PickerSnapshot): string | undefined {
  return (
    suppliedTokenizer(snapshot)?.name ||
    snapshot.spec.tokenizer.name ||
    objectOf(snapshot.report)?.tokenizer.name ||
    servedName(snapshot)
  );
}

/** The repository of the tokenizer that the model servers themselves load. */
export function enginesRepository(snapshot: PickerSnapshot): string | undefined {
  return serversOf(snapshot)
    .map(({ settings }) => repositoryOf(settings?.tokenizer.value))
    .find(Boolean);
}

/** A value that the model servers read too is not overwritten: the picker gets a Secret of its own. */
export function storeToken(snapshot: PickerSnapshot, { name, key }: TokenRef): Pick<Fault, "object" | "fix"> {
  const isShared = serversOf(snapshot).some(({ settings }) => settings?.tokenSecret.value?.name === name);
  const isTaken = Object.hasOwn(objectOf(snapshot.secret(name))?.keys ?? {}, key);
  if (isShared && isTaken && name !== ownSecretName(snapshot)) {
    const why = byHand(`The model servers read Secret ${name} too, so this leaves it as it is:`);
    return { object: secretObject(snapshot, name), fix: [why, ...storeOwnToken(snapshot)] };
  }
  const fix = writeSecret(snapshot, name, sh`--from-literal=${key}="\${HF_TOKEN:?}"`);
  return { object: secretObject(snapshot, name), fix };
}

function ownSecretName({ spec }: PickerSnapshot): string {
  return `${spec.poolRef.name}-hf-token`;
}

export function storeOwnToken(snapshot: PickerSnapshot): Shell[] {
  const name = ownSecretName(snapshot);
  const create = sh`${kubectl(snapshot.namespace)} create secret generic ${name} --from-literal=token="\${HF_TOKEN:?}"`;
  return [create, nameToken(snapshot, { name, key: "token" })];
}

export function nameToken({ epp }: PickerSnapshot, hfTokenSecret: TokenRef): Shell {
  return patch(epp, { spec: { tokenizer: { hfTokenSecret } } });
}

/** Without a repository to offer, it is taken from $MODEL_REPOSITORY. */
export function pin(
  { epp }: PickerSnapshot,
  name: string | undefined,
  which = "the model's repository, as ORG/MODEL",
): Shell[] {
  if (name) return [patch(epp, { spec: { tokenizer: { name } } })];
  return [
    byHand(`set MODEL_REPOSITORY to ${which}`),
    sh`${on(epp, "patch")} --type=merge -p '{"spec":{"tokenizer":{"name":"'"\${MODEL_REPOSITORY:?}"'"}}}'`,
  ];
}

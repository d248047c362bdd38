import { posix } from "node:path";
import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import { PICKER_CONTAINER } from "../../cluster/api/names.ts";
import type { PodTemplate } from "../../cluster/kube/objects.ts";
import { type Path, type Problem, under } from "../../core/schema/problem.ts";
import { parseNatsUrl } from "../../picker/cache/nats/server-url.ts";
import { PROCESS_CONFIG_FILE, processConfig } from "../../picker/config/process-config.ts";
import { fluentBitWarnings } from "./fluent-bit.ts";
import type { RenderOptions } from "./options.ts";
import { overrideWarnings } from "./override-warnings.ts";

/** Where a valid spec cannot do what it asks. */
export function warningsAbout(spec: F5EPPSpec, options: RenderOptions, pod: PodTemplate): Problem[] {
  return under(
    ["spec"],
    [
      ...unmountedTokenizer(spec, pod),
      ...unusableNats(spec),
      ...overruledSettings(spec),
      ...under(["podTemplate"], [...strayFields(pod), ...imagelessContainers(pod)]),
      ...under(["eppConfig", "config"], overrideWarnings(spec)),
      ...under(["fluentBit"], fluentBitWarnings(spec.fluentBit, options)),
    ],
  );
}

function unmountedTokenizer({ tokenizer, podTemplate }: F5EPPSpec, pod: PodTemplate): Problem[] {
  if (tokenizer.source !== "local") return [];
  const isPicker = ({ name }: { name?: string }): boolean => name === PICKER_CONTAINER;
  const folder = posix.join(tokenizer.path ?? "", "/");
  // A mount may hold the folder, or be one file inside it.
  const mounted = pod.spec?.containers
    .find(isPicker)
    ?.volumeMounts?.map(({ mountPath }) => posix.join(String(mountPath), "/"))
    .some((mount) => folder.startsWith(mount) || mount.startsWith(folder));
  if (mounted || podTemplate?.spec?.containers?.find(isPicker)?.image) return [];
  const message = `no volume is mounted there; mount one in the container ${PICKER_CONTAINER} through spec.podTemplate, unless the image holds the files`;
  return [{ path: ["tokenizer", "path"], message }];
}

function unusableNats({ natsURL }: F5EPPSpec): Problem[] {
  if (!natsURL || parseNatsUrl(natsURL)) return [];
  const message =
    "no cache events can be read from it; name one server, as nats://HOST:4222 or tls://HOST:4222";
  return [{ path: ["natsURL"], message }];
}

/** The fields that reach the picker only by way of the generated epp.yaml, and describe nothing else. */
function overruledSettings({ eppConfig, tokenizer, server }: F5EPPSpec): Problem[] {
  if (!eppConfig?.configMapRef) return [];
  const usual = processConfig.parse({}).server.refreshMetricsInterval;
  const message = `has no effect beside eppConfig.configMapRef; set it in that ConfigMap's ${PROCESS_CONFIG_FILE}`;
  const given: [Path, unknown][] = [
    [["tokenizer", "name"], tokenizer.name],
    [["server", "modelServerMetricsPort"], server.modelServerMetricsPort],
    [["server", "refreshMetricsInterval"], server.refreshMetricsInterval !== usual],
  ];
  return given.filter(([, isSet]) => isSet).map(([path]) => ({ path, message }));
}

function strayFields(pod: PodTemplate): Problem[] {
  const message =
    "the API server will refuse it; a pod template has only metadata and spec, so move it under one";
  return Object.keys(pod)
    .filter((field) => field !== "metadata" && field !== "spec")
    .map((field) => ({ path: [field], message }));
}

/** A patch that misnames a container adds a new one. */
function imagelessContainers({ spec }: PodTemplate): Problem[] {
  const message = `the API server will refuse a new container with no image; give it one, or name the picker's, ${PICKER_CONTAINER}`;
  return (["containers", "initContainers"] as const).flatMap((list) =>
    (spec?.[list] ?? [])
      .filter(({ image }) => !image)
      .map(({ name }) => ({ path: ["spec", list, name], message })),
  );
}

import { FLUENT_BIT_CONTAINER, FLUENTD_CHECK_CONTAINER } from "../../cluster/api/names.ts";
import type { Problem } from "../../core/schema/problem.ts";
import { ownContainer, type PodPart, withSecurityContext } from "./container.ts";
import {
  amountsOf,
  clampToRange,
  FILES,
  type FluentBit,
  FOLDERS,
  fluentBitFiles,
  LOG_FILE,
  RANGES,
} from "./fluent-bit-config.ts";
import { RENDER_FLAGS, type RenderOptions } from "./options.ts";

const LOG = { name: "epp-log", mountPath: FOLDERS.log };
const CONFIG = { name: "fluent-bit-config", mountPath: FOLDERS.config, readOnly: true };
const CERTIFICATE = { name: "fluent-bit-tls", mountPath: FOLDERS.tls, readOnly: true };

const imageOf = (spec: FluentBit, options: RenderOptions): string | undefined =>
  spec.image || options.fluentBitImage;

const secretOf = ({ output }: FluentBit, options: RenderOptions): string | undefined =>
  output.fluentd?.tls?.secretName || options.fluentBitTlsSecret;

export function fluentBitPart(spec: FluentBit | undefined, options: RenderOptions): PodPart {
  const image = spec?.enabled && imageOf(spec, options);
  if (!image) return {};
  const forwards = spec.output.fluentd?.enabled && !forwardingProblem(spec, options);
  const files = fluentBitFiles(spec, forwards ? spec.output.fluentd : undefined);
  const volumeMounts = [LOG, CONFIG, ...(forwards ? [CERTIFICATE] : [])];
  const check = ownContainer({
    name: FLUENTD_CHECK_CONTAINER,
    image: options.pickerImage,
    args: [FLUENTD_CHECK_CONTAINER],
    resources: { requests: { cpu: "10m", memory: "64Mi" } },
    volumeMounts,
  });
  const sidecar = withSecurityContext({
    name: FLUENT_BIT_CONTAINER,
    image,
    // A native sidecar is stopped after the picker, so the lines of its drain are shipped too.
    restartPolicy: "Always",
    command: ["/fluent-bit/bin/fluent-bit"],
    args: [`--config=${FOLDERS.config}/${FILES.main}`],
    resources: {
      requests: spec.resources?.limits ? undefined : { cpu: "10m", memory: "64Mi" },
      ...spec.resources,
    },
    volumeMounts,
  });

  // The files travel as annotations: with a supplied ConfigMap there is no generated one to hold them.
  const annotation = (file: string): string => `kubectl-epp/${file}`;
  const items = Object.keys(files).map((path) => ({
    path,
    fieldRef: { fieldPath: `metadata.annotations['${annotation(path)}']` },
  }));
  const certificate = {
    name: CERTIFICATE.name,
    secret: { secretName: secretOf(spec, options), optional: true },
  };
  return {
    picker: { args: [`--log-file=${LOG_FILE}`], volumeMounts: [LOG] },
    initContainers: forwards ? [check, sidecar] : [sidecar],
    annotations: Object.fromEntries(Object.entries(files).map(([file, text]) => [annotation(file), text])),
    volumes: [
      { name: LOG.name, emptyDir: {} },
      { name: CONFIG.name, downwardAPI: { items } },
      ...(forwards ? [certificate] : []),
    ],
  };
}

/** Paths are relative to `spec.fluentBit`. */
export function fluentBitWarnings(spec: FluentBit | undefined, options: RenderOptions): Problem[] {
  if (!spec?.enabled) return [];
  if (!imageOf(spec, options)) {
    const message = `no sidecar is added, for want of an image; set fluentBit.image, or give the controller ${RENDER_FLAGS.fluentBitImage}`;
    return [{ path: [], message }];
  }
  const { stdout, fluentd } = spec.output;
  const nowhere = {
    path: ["output"],
    message: "the sidecar ships the log nowhere; enable stdout or fluentd",
  };
  const undelivered = fluentd?.enabled ? forwardingProblem(spec, options) : stdout ? undefined : nowhere;
  return [...(undelivered ? [undelivered] : []), ...clampedAmounts(spec)];
}

function forwardingProblem(spec: FluentBit, options: RenderOptions): Problem | undefined {
  const { host, tls } = spec.output.fluentd ?? {};
  const problem = (field: string, cause: string): Problem => ({
    path: ["output", "fluentd", field],
    message: `nothing is sent to fluentd ${cause}`,
  });
  if (!host) return problem("host", "without its host; set it");
  if (!tls?.enabled) return problem("tls", "without mutual TLS; set tls.enabled to true");
  if (secretOf(spec, options)) return undefined;
  return problem(
    "tls",
    `without a client certificate; set tls.secretName, or give the controller ${RENDER_FLAGS.fluentBitTlsSecret}`,
  );
}

function clampedAmounts({ fluentbit }: FluentBit): Problem[] {
  const amounts = amountsOf(fluentbit);
  const fields = [
    ["flushSeconds", ["flushInterval"], "seconds"],
    ["pollSeconds", ["input", "intervalSec"], "seconds"],
    ["bufferBytes", ["input", "bufSize"], "bytes"],
  ] as const;
  return fields.flatMap(([amount, path, unit]) => {
    const used = clampToRange(amounts[amount], RANGES[amount]);
    const message = `${used} ${unit} is used instead; choose from ${RANGES[amount].join(" to ")} ${unit}`;
    return used === amounts[amount] ? [] : [{ path: ["fluentbit", ...path], message }];
  });
}

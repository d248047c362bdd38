// Pod Security's baseline level. The controller makes pods on behalf of people who may not make any themselves.
import type { Container, PodTemplate } from "../../cluster/kube/objects.ts";
import type { Path, Problem } from "../../core/schema/problem.ts";
import { RENDER_FLAGS } from "./options.ts";

const CAPABILITIES =
  /^(AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT)$/;
const SYSCTLS =
  /^(kernel\.shm_rmid_forced|net\.ipv4\.(ip_local_port_range|ip_local_reserved_ports|ip_unprivileged_port_start|ping_group_range|tcp_(syncookies|fin_timeout|keepalive_(time|intvl|probes)|[rw]mem)))$/;
const CONFINED = /^(RuntimeDefault|Localhost)$/;
const UNSET = /^(|false|0)$/;

/** A field, where `*` is each item of a list, and the values that it may have. */
type Rule = [field: string, allowed: RegExp];

const ANY_CONTEXT: Rule[] = [
  ["securityContext.windowsOptions.hostProcess", UNSET],
  ["securityContext.seccompProfile.type", CONFINED],
  ["securityContext.appArmorProfile.type", CONFINED],
  ["securityContext.seLinuxOptions.type", /^(container_(init_|kvm_|engine_)?t)?$/],
  ["securityContext.seLinuxOptions.user", /^$/],
  ["securityContext.seLinuxOptions.role", /^$/],
];

const HANDLERS = [
  "livenessProbe",
  "readinessProbe",
  "startupProbe",
  "lifecycle.postStart",
  "lifecycle.preStop",
];

const CONTAINER: Rule[] = [
  ...ANY_CONTEXT,
  ["securityContext.privileged", UNSET],
  ["securityContext.capabilities.add.*", CAPABILITIES],
  ["securityContext.procMount", /^Default$/],
  ["ports.*.hostPort", UNSET],
  ...HANDLERS.flatMap((handler): Rule[] => [
    [`${handler}.httpGet.host`, /^$/],
    [`${handler}.tcpSocket.host`, /^$/],
  ]),
];

const POD: Rule[] = [
  ...ANY_CONTEXT,
  ["hostNetwork", UNSET],
  ["hostPID", UNSET],
  ["hostIPC", UNSET],
  ["volumes.*.hostPath", /^$/],
  ["securityContext.sysctls.*.name", SYSCTLS],
  ...["containers", "initContainers", "ephemeralContainers"].flatMap((list) =>
    CONTAINER.map(([field, allowed]): Rule => [`${list}.*.${field}`, allowed]),
  ),
];

export function baselineProblems({ metadata, spec }: PodTemplate): Problem[] {
  const fields = POD.flatMap(([field, allowed]) =>
    valuesAt(spec, field.split("."), ["spec"])
      .filter(([, value]) => !allowed.test(typeof value === "string" ? value : JSON.stringify(value)))
      .map(([path]) => path),
  );
  const annotations = Object.entries(metadata?.annotations ?? {})
    .filter(([key]) => key.startsWith("container.apparmor.security.beta.kubernetes.io/"))
    .filter(([, profile]) => !/^(runtime\/default$|localhost\/)/.test(profile))
    .map(([key]) => ["metadata", "annotations", key]);
  const message = `not allowed by Pod Security's baseline; remove it, or give the controller ${RENDER_FLAGS.allowPrivilegedPods}`;
  return [...fields, ...annotations].map((path) => ({ path, message }));
}

function valuesAt(value: unknown, [step, ...rest]: string[], path: Path): [Path, unknown][] {
  if (value === undefined || value === null) return [];
  if (step === undefined) return [[path, value]];
  if (step !== "*") return valuesAt((value as Record<string, unknown>)[step], rest, [...path, step]);
  const items: Partial<Container>[] = Array.isArray(value) ? value : [];
  return items.flatMap((item, index) => valuesAt(item, rest, [...path, item?.name ?? index]));
}

import { PORTS, pickerName } from "../../../../cluster/api/names.ts";
import { labelSelector } from "../../../../cluster/kube/objects.ts";
import { selects } from "../../../../core/labels.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { containersOf, pickerContainer } from "../../../snapshot/picker-pods.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, type ServingCheck, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, commentedOut, on, patch, setField } from "../../shell.ts";
import { hasReadyPicker, restartFix } from "../conditions/pod-faults.ts";
import { whenBehind } from "./gateways.ts";

const REF = specPath("endpointPickerRef");

/** The Service of another picker, if the pool names one that exists or could not be read. */
function otherPicker({ pool, spec, source, serviceNamed }: PickerSnapshot): string | undefined {
  const name = objectOf(pool)?.spec.endpointPickerRef?.name;
  if (!name || name === pickerName(spec.poolRef.name)) return undefined;
  const { state } = serviceNamed(name);
  return state === "found" || (state === "unreadable" && source === "cluster") ? name : undefined;
}

export const pickerRef: Check = {
  code: "EPP210",
  severity: "error",
  claim: "The pool names its picker's Service",
  explanation:
    "A gateway finds the picker through the pool's endpointPickerRef. The Service is <pool>-epp: it is named after the pool, never after the F5EPP.",
  run(snapshot) {
    const { pool, epp } = snapshot;
    if (pool.state !== "found") return unknown(pool);
    const wanted = pickerName(pool.object.metadata.name);
    const { name, kind = "Service", group = "", port } = pool.object.spec.endpointPickerRef ?? {};
    const isService = kind === "Service" && group === "";
    if (name === wanted && isService) return PASS;
    const other = otherPicker(snapshot);
    const change = {
      name: wanted,
      ...(!isService && { kind: "Service", group: "" }),
      ...((!port || (other && port.number !== PORTS.extProc)) && { port: { number: PORTS.extProc } }),
    };
    const repoint = patch(pool.object, { spec: { endpointPickerRef: change } });
    const wouldStopTraffic = other && snapshot.source === "cluster" && !hasReadyPicker(snapshot);
    return {
      object: pool.object,
      path: [...REF, name !== wanted ? "name" : kind !== "Service" ? "kind" : "group"],
      message: "The pool does not name this picker's Service, so gateways never ask it",
      evidence: [
        name
          ? `endpointPickerRef is ${kind}${group && `.${group}`} ${name}, and the picker is Service ${wanted}`
          : "the pool has no endpointPickerRef",
      ],
      cause:
        name === epp.metadata.name && name !== wanted
          ? "that is the F5EPP's name; its Service is named after the pool"
          : undefined,
      fix: wouldStopTraffic
        ? [
            byHand(`Service ${other} may be serving this pool. Once ${wanted} is ready:`),
            commentedOut(repoint),
          ]
        : [...(other ? [byHand(`This moves the pool's traffic away from Service ${other}:`)] : []), repoint],
    };
  },
};

export const pickerPort: Check = {
  code: "EPP211",
  severity: "error",
  claim: "The pool names the picker's ext_proc port",
  explanation: `Gateways speak ext_proc to port ${PORTS.extProc}. Port ${PORTS.health} is for health checks and ${PORTS.metrics} for metrics, and the model servers' port belongs in targetPorts.`,
  run(snapshot) {
    const { pool } = snapshot;
    if (pool.state !== "found") return unknown(pool);
    const { name, port } = pool.object.spec.endpointPickerRef ?? {};
    // Another Service may have any port.
    if (otherPicker(snapshot) || (name !== pickerName(pool.object.metadata.name) && !port)) return SKIP;
    if (port?.number === PORTS.extProc) return PASS;
    return {
      object: pool.object,
      path: [...REF, "port", "number"],
      message: "The pool names the wrong port of the picker, so gateways cannot ask it",
      evidence: [
        `endpointPickerRef.port.number is ${port?.number ?? "unset"}, and the picker takes ext_proc on ${PORTS.extProc}`,
      ],
      fix: [patch(pool.object, { spec: { endpointPickerRef: { port: { number: PORTS.extProc } } } })],
    };
  },
};

export const pickerServiceHasPort: ServingCheck = {
  code: "EPP215",
  severity: "error",
  claim: "The Service of another picker has the port that the pool names",
  explanation:
    "The pool has no F5EPP, so its picker is some other one. The port in its endpointPickerRef must be a port of that picker's Service, and not the targetPort behind it.",
  run({ pool, epp, serviceNamed }) {
    const { name = "", kind = "Service", port } = objectOf(pool)?.spec.endpointPickerRef ?? {};
    if (epp || pool.state !== "found" || !port || kind !== "Service") return SKIP;
    const service = serviceNamed(name);
    if (service.state !== "found") return service.state === "missing" ? SKIP : unknown(service);
    const { ports = [] } = service.object.spec;
    const likely =
      ports.find((each) => each.targetPort === port.number) ??
      ports.find((each) => /grpc|ext.?proc/.test(each.name ?? "")) ??
      ports[0];
    if (!likely || ports.some((each) => each.port === port.number)) return PASS;
    return {
      path: [...REF, "port", "number"],
      message: "The pool names a port that its picker's Service lacks, so gateways cannot ask it",
      evidence: [
        `the pool names ${port.number}, and Service ${name} has ${ports.map((each) => each.port).join(", ")}`,
      ],
      fix: [patch(pool.object, { spec: { endpointPickerRef: { port: { number: likely.port } } } })],
    };
  },
};

export const serviceReachesPicker: Check = {
  code: "EPP212",
  severity: "error",
  claim: "The picker's Service leads to its pods",
  explanation:
    "The Service's selector or port was changed, or spec.podTemplate changed a label that it selects. The pods are ready, so the F5EPP is Available, but connections to the Service go nowhere.",
  run({ service, deployment, source }) {
    if (source === "files" || service.state === "missing" || deployment.state === "missing") return SKIP;
    if (service.state !== "found") return unknown(service);
    if (deployment.state !== "found") return unknown(deployment);
    const { selector = {}, ports = [] } = service.object.spec;
    const { template, selector: own } = deployment.object.spec;
    const port = ports.find((each) => each.port === PORTS.extProc);
    const target = port?.targetPort ?? PORTS.extProc;
    const listens =
      target === PORTS.extProc ||
      pickerContainer(template.spec)?.ports?.some(
        ({ name, containerPort }) => name === target && containerPort === PORTS.extProc,
      );
    const fault = {
      object: service.object,
      message: "The picker's Service does not lead to the picker, so gateways get no answer",
    };
    if (
      Object.keys(selector).length === 0 ||
      !selects({ matchLabels: selector }, template.metadata?.labels)
    ) {
      const evidence = [
        `it selects ${labelSelector(selector) || "nothing"}, and the pods have ${labelSelector(template.metadata?.labels ?? {})}`,
      ];
      return {
        ...fault,
        path: specPath("selector"),
        evidence,
        fix: [setField(service.object, specPath("selector"), own.matchLabels)],
      };
    }
    if (port && listens) return PASS;
    const evidence = [
      port ? `its port ${PORTS.extProc} goes to ${target}` : `it has no port ${PORTS.extProc}`,
    ];
    const restored = { name: port?.name ?? "grpc", port: PORTS.extProc, targetPort: PORTS.extProc };
    return {
      ...fault,
      path: specPath("ports"),
      evidence,
      fix: [patch(service.object, { spec: { ports: [restored] } }, "strategic")],
    };
  },
};

export const failureVisible: Check = {
  code: "EPP213",
  severity: "error",
  claim: "FailOpen is not hiding a dead picker",
  explanation:
    "With failureMode FailOpen, a gateway that gets no answer from the picker spreads requests by itself. They succeed, so nobody notices that routing is blind to queues and caches. Where doctor knows why the picker is down, it adds this to that finding. Under Dynamo FailOpen does not help, since a frontend in direct mode refuses a request that names no worker.",
  causedBy: [
    "EPP106",
    "EPP12",
    "EPP130",
    "EPP131",
    "EPP132",
    "EPP133",
    "EPP134",
    "EPP135",
    "EPP136",
    "EPP601",
    "EPP602",
    "EPP604",
    "EPP606",
  ],
  run(snapshot) {
    const { pool, source, pickerPods, spec } = snapshot;
    if (pool.state !== "found") return unknown(pool);
    if (pool.object.spec.endpointPickerRef?.failureMode !== "FailOpen" || source === "files") return SKIP;
    if (pickerPods.state !== "found") return unknown(pickerPods);
    if (hasReadyPicker(snapshot)) return PASS;
    const effect =
      spec.engine === "dynamo"
        ? "gateways send requests on, which Dynamo then refuses"
        : "requests still succeed, by round robin";
    const running = objectOf(snapshot.deployment);
    return {
      object: pool.object,
      path: [...REF, "failureMode"],
      message: "The picker is down, and FailOpen hides it",
      evidence: [`no picker pod is ready and failureMode is FailOpen, so ${effect}`],
      fix: running
        ? restartFix(snapshot, running)
        : [byHand("Bring the picker up first."), on(snapshot.epp, "describe")],
    };
  },
};

export const meshSpeaksGrpc: Check = {
  code: "EPP214",
  severity: "warning",
  claim: "Istio takes the picker's port for gRPC",
  explanation:
    "Istio takes a port's protocol from its appProtocol, or else from the start of its name. When that says raw TCP or HTTP/1, ext_proc streams fail. A sidecar injected into the picker's pod is only noted: it also intercepts the picker's direct connections to model servers.",
  run: whenBehind(["istio"], (_, { service, pickerPods, epp, source }) => {
    if (service.state !== "found")
      return source === "files" || service.state === "missing" ? SKIP : unknown(service);
    const port = service.object.spec.ports?.find((each) => each.port === PORTS.extProc);
    const protocol = port?.appProtocol ?? port?.name ?? "";
    if (/^(tcp|tls|https?)(-|$)/i.test(protocol)) {
      return {
        object: service.object,
        path: specPath("ports"),
        message: "Istio does not take the picker's port for gRPC, so ext_proc fails",
        evidence: [`port ${PORTS.extProc} has the ${port?.appProtocol ? "appProtocol" : "name"} ${protocol}`],
        fix: [
          patch(
            service.object,
            { spec: { ports: [{ port: PORTS.extProc, appProtocol: "http2" }] } },
            "strategic",
          ),
        ],
      };
    }
    const meshed = itemsOf(pickerPods).find(({ pod }) =>
      containersOf(pod.spec).some(({ name }) => name === "istio-proxy"),
    );
    if (!meshed) return PASS;
    return {
      severity: "info",
      message: "The picker has an Istio sidecar, which stands between it and the model servers",
      evidence: [`${meshed.pod.metadata.name} has the container istio-proxy`],
      fix: [
        byHand("If scrapes or cache events fail, take the picker out of the mesh:"),
        patch(epp, {
          spec: { podTemplate: { metadata: { labels: { "sidecar.istio.io/inject": "false" } } } },
        }),
      ],
    };
  }),
};

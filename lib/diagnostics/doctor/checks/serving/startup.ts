// What keeps a model server from starting, or makes it Ready too early or never.
import type { Container } from "../../../../cluster/kube/objects.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { runningContainers } from "../../../workload/model-server.ts";
import { launchesOf, type Program } from "../../../workload/programs.ts";
import { PASS, type ServingCheck, SKIP } from "../../check.ts";
import { edit, inContainer, setInContainer, setInTemplate } from "../engine/fixes.ts";
import {
  eachKnownServer,
  eachServer,
  type KnownServer,
  otherContainerListens,
  unsure,
} from "../engine/servers.ts";

type HttpProbe = NonNullable<NonNullable<Container["readinessProbe"]>["httpGet"]>;

function containerNamed({ pod }: KnownServer, name: string | undefined): Container | undefined {
  return runningContainers(pod).find((container) => container.name === name);
}

function healthProbe({ settings: { metricsPort, tls } }: KnownServer): { httpGet: HttpProbe } {
  return {
    httpGet: { path: "/health", port: metricsPort.value ?? 0, ...(tls.value && { scheme: "HTTPS" }) },
  };
}

/** The probe of a mesh's proxy or a log shipper says nothing of the engine. AIBrix's runtime asks the engine. */
function probesEngine(
  { name, image = "", readinessProbe, startupProbe }: Container,
  { settings: { container, front, metricsPort } }: KnownServer,
): boolean {
  return [readinessProbe, startupProbe].some((probe) => {
    if (!probe) return false;
    if (name === container || /aibrix\/runtime/.test(image)) return true;
    const { path = "/health", port } = probe.httpGet ?? {};
    return (
      (port !== undefined && port === metricsPort.value) || (name === front?.container && path !== "/health")
    );
  });
}

export const waitsForModel: ServingCheck = {
  code: "EPP225",
  severity: "warning",
  claim: "A model server is Ready only once its model has loaded",
  explanation:
    "Without a readinessProbe or a startupProbe a pod is Ready as soon as its process starts, minutes before its model has loaded. It gets requests in that time, and a rollout stops the old pods too early. A routing sidecar answers /health by itself, so a probe of that path does not count, and nor does the probe of an unrelated container.",
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { program, engine, container, metricsPort } = server.settings;
      // Dynamo's own frontend finds its workers by discovery, whether or not they are Ready.
      if (program === "simulator" || (engine === "dynamo" && !snapshot.poolName)) return SKIP;
      if (runningContainers(server.pod).some((each) => probesEngine(each, server))) return PASS;
      const advice = "add a readinessProbe that gets /health from the engine";
      return {
        ...inContainer(server),
        message: "The model server has no readiness probe, so it gets requests before its model has loaded",
        evidence: [`container ${container} of ${server.name} has no readinessProbe and no startupProbe`],
        fix: metricsPort.value
          ? setInContainer(server, container, "readinessProbe", healthProbe(server), advice)
          : edit(server, `in container ${container}, ${advice}`),
      };
    }),
};

export const probeAnswered: ServingCheck = {
  code: "EPP226",
  severity: "error",
  claim: "The model servers can answer their readiness probes",
  explanation:
    "The readiness probe asks a port on which nothing in the pod is seen to listen, or speaks HTTP to an engine that speaks TLS, or the reverse. The pod then never becomes Ready. It is a warning where a script starts the engine, since the script may listen too. A pod that is Ready passes.",
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { engine, container, port, metricsPort, tls, takesArgs, line } = server.settings;
      const own = containerNamed(server, container);
      const probe = own?.readinessProbe?.httpGet;
      if (!probe || engine === "dynamo" || line.text("data-parallel-supervisor-port")) return SKIP;
      if (
        server.pods.some(({ pod }) =>
          pod.status?.containerStatuses?.some(({ name, ready }) => name === container && ready),
        )
      )
        return PASS;
      if (metricsPort.value === undefined) return unsure(server, metricsPort);
      const probed = own.ports?.find(({ name }) => name === probe.port)?.containerPort ?? Number(probe.port);
      const isEngine = probed === metricsPort.value;
      const { scheme = "HTTP" } = probe;
      const isWrongScheme = tls.value !== undefined && scheme === (tls.value ? "HTTP" : "HTTPS");
      if (isEngine ? !isWrongScheme : probed === port.value || otherContainerListens(server, probed))
        return PASS;
      const advice = `make the readinessProbe ask port ${metricsPort.value} over ${tls.value ? "HTTPS" : "HTTP"}`;
      const corrected = {
        ...own.readinessProbe,
        httpGet: { ...healthProbe(server).httpGet, path: probe.path },
      };
      return {
        ...inContainer(server),
        severity: takesArgs ? "error" : "warning",
        inferred: !takesArgs,
        message: "The engine cannot answer its readiness probe, so the pod never becomes Ready",
        evidence: [
          isEngine
            ? `the probe of ${server.name} speaks ${scheme}, and the engine does not (${tls.from})`
            : `the probe of ${server.name} asks port ${probed || probe.port}, and the engine listens on ${metricsPort.value} (${metricsPort.from})`,
        ],
        fix: setInContainer(server, container, "readinessProbe", corrected, advice),
      };
    }),
};

export const initContainersEnd: ServingCheck = {
  code: "EPP440",
  severity: "error",
  claim: "No server runs as a plain init container",
  explanation:
    "A pod's containers start only once each init container has ended. A routing sidecar or a Dynamo frontend never ends, so among the init containers it needs restartPolicy: Always.",
  run: (snapshot) =>
    eachServer(snapshot, (server) => {
      const stuck = (server.pod.initContainers ?? [])
        .filter(({ restartPolicy }) => restartPolicy !== "Always")
        .flatMap((container) => launchesOf(container, () => undefined))
        .find(({ program }) => program === "routing-sidecar" || program === "dynamo.frontend");
      if (!stuck) return server.pod.initContainers?.length ? PASS : SKIP;
      const { name } = stuck.container;
      return {
        ...inContainer(server, { container: name }),
        message: "A sidecar runs as a plain init container, so the engine never starts",
        evidence: [
          `init container ${name} of ${server.name} runs ${stuck.program}, and has no restartPolicy`,
        ],
        fix: setInContainer(server, name, "restartPolicy", "Always", "set restartPolicy: Always"),
      };
    }),
};

/** Variables that a program reads as a port's number. Kubernetes sets NAME_PORT to a URL for each Service NAME. */
const PORT_VARIABLES: readonly [variable: string, readers: RegExp][] = [
  ["VLLM_PORT", /vllm$/],
  ["SGLANG_PORT", /sglang$/],
  ["DYN_SYSTEM_PORT", /^dynamo/],
];

function variablesOf(program: Program): string[] {
  return PORT_VARIABLES.filter(([, readers]) => readers.test(program)).map(([variable]) => variable);
}

export const serviceLinks: ServingCheck = {
  code: "EPP445",
  severity: "error",
  claim: "No Service overwrites a variable of the engine",
  explanation:
    "Kubernetes gives each new pod variables for every Service of its namespace. A Service named vllm sets VLLM_PORT to a URL, on which vLLM crashes as it starts; sglang and dyn-system do the same to their engines. Pods that are older than the Service run on, until they restart.",
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { program, line, isGuess } = server.settings;
      if (server.pod.enableServiceLinks === false) return PASS;
      for (const variable of variablesOf(program).filter((each) => !line.text(each))) {
        const name = variable
          .replace(/_PORT$/, "")
          .toLowerCase()
          .replaceAll("_", "-");
        const service = snapshot.serviceNamed(name);
        if (service.state === "unreadable" && snapshot.source === "cluster")
          return unsure(server, { from: service.reason });
        const spec = objectOf(service)?.spec;
        if (!spec || spec.clusterIP === "None" || spec.externalName) continue;
        return {
          object: server.object,
          path: server.path,
          severity: isGuess ? "warning" : "error",
          inferred: isGuess,
          message: `Service ${name} sets ${variable} to a URL, so the engine crashes at its next start`,
          evidence: [`${server.name} neither sets ${variable} nor has enableServiceLinks: false`],
          fix: setInTemplate(
            server,
            ["spec", "enableServiceLinks"],
            false,
            "set enableServiceLinks: false in its pods",
          ),
        };
      }
      return PASS;
    }),
};

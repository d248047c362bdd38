import type { CommandLine } from "../../../workload/command-line.ts";
import type { EngineSetting } from "../../../workload/setting.ts";
import { type ServingCheck, SKIP } from "../../check.ts";
import { addFlags, edit, inContainer, setVariable } from "../engine/fixes.ts";
import { serviceOf } from "../engine/nats-address.ts";
import { combine, type KnownServer, serversOf } from "../engine/servers.ts";
import { type Agreement, judgeAgreement } from "./agreement.ts";

/** A worker or a frontend. A pod may run one of each. */
interface Component {
  server: KnownServer;
  name: string;
  container: string;
  takesArgs: boolean;
  line: CommandLine;
  isWorker?: boolean;
}

/** Defaults differ between releases, so two components that both leave it out are taken to agree. */
function shared(flag: string, variable: string, usual?: string): Pick<Row, "read" | "variable"> {
  return {
    variable,
    read(...components) {
      const [first, second] = components.map(({ line }) => line.text(flag, variable));
      // An operator gives all of a graph's components the same values.
      if (first?.value === undefined && second?.value === undefined) return undefined;
      const [one, other] = components.map(
        ({ line }) =>
          line.text(flag, variable) ?? (usual ? line.otherwise(usual, `no ${variable}`) : undefined),
      );
      return one && other && [one, other];
    },
  };
}

type Row = Agreement<Component> & { variable?: string };

const UNSEEN = "they do not find each other";

/** The block size is not among them: a router takes it from each worker, whatever --kv-cache-block-size says. */
function agreements(namespace: string): Row[] {
  const nats = shared("", "NATS_SERVER");
  // Only the host and port are kept, since the URL may hold a password.
  const host = (url: EngineSetting<unknown>): EngineSetting<string> => ({
    ...url,
    value: url.value === undefined ? undefined : serviceOf(String(url.value), namespace),
  });
  return [
    {
      what: "the event plane",
      so: "cache events and load do not reach the router",
      ...shared("event-plane", "DYN_EVENT_PLANE", "zmq"),
    },
    {
      what: "the request plane",
      so: "requests between them fail",
      ...shared("request-plane", "DYN_REQUEST_PLANE", "tcp"),
    },
    {
      what: "the discovery backend",
      so: UNSEEN,
      ...shared("discovery-backend", "DYN_DISCOVERY_BACKEND", "etcd"),
    },
    { what: "Dynamo's namespace", so: UNSEEN, isWarning: true, ...shared("namespace", "DYN_NAMESPACE") },
    {
      what: "the NATS server",
      so: "cache events and load do not reach the router",
      isWarning: true,
      read(first, second) {
        const urls = nats.read(first, second);
        return urls && [host(urls[0]), host(urls[1])];
      },
    },
  ];
}

function componentsOf(server: KnownServer): Component[] {
  const { program, front, ...engine } = server.settings;
  const isWorker = program !== "dynamo.frontend";
  return [
    ...(isWorker ? [{ ...engine, server, name: server.name, isWorker }] : []),
    ...(front ? [{ ...front, server, name: isWorker ? `the frontend of ${server.name}` : server.name }] : []),
  ];
}

export const componentsAgree: ServingCheck = {
  code: "EPP444",
  severity: "error",
  claim: "Dynamo's components agree on how they talk",
  explanation: `Each worker and frontend is compared with the first worker in ${agreements("")
    .map(({ what }) => what)
    .join(
      ", ",
    )}. A variable that is set on one component and forgotten on another is the usual cause. A difference from a default is a warning, since Dynamo's defaults have changed between releases.`,
  causedBy: ["EPP420", "EPP422", "EPP423", "EPP424"],
  run(snapshot) {
    const components = serversOf(snapshot)
      .filter((server): server is KnownServer => server.settings?.engine === "dynamo")
      .flatMap(componentsOf);
    const worker = components.find(({ isWorker }) => isWorker);
    if (!worker) return SKIP;
    const rows = agreements(snapshot.namespace);
    return combine(
      components
        .filter((component) => component !== worker)
        .flatMap((other) =>
          rows.map((row) =>
            judgeAgreement(
              row,
              [worker, other],
              [worker.name, other.name],
              (first, second) => {
                // The one that says nothing is the one to change.
                const [changed, { value }, { from }] = first.isDefault
                  ? [worker, second, first]
                  : [other, first, second];
                const { server } = changed;
                const byVariable = row.variable
                  ? setVariable(server, row.variable, String(value), changed)
                  : edit(server, `give ${changed.name} ${row.what} ${value}`);
                return {
                  ...inContainer(server, changed),
                  fix: from.startsWith("--") ? addFlags(server, [`${from}=${value}`], changed) : byVariable,
                };
              },
              "Dynamo's components",
            ),
          ),
        ),
    );
  },
};

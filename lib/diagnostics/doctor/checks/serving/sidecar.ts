import { itemsOf } from "../../../snapshot/inventory.ts";
import { hasF5EPP } from "../../../snapshot/snapshot.ts";
import type { Front, ModelServer } from "../../../workload/model-server.ts";
import { asInteger, type EngineSetting, mapSetting } from "../../../workload/setting.ts";
import { PASS, type ServingCheck, SKIP } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { addFlags, edit, inContainer } from "../engine/fixes.ts";
import { parametersOf, setParameters } from "../engine/plugins.ts";
import { combine, eachKnownServer, isScraped, otherContainerListens, unsure } from "../engine/servers.ts";
import { type Agreement, judgeAgreement } from "./agreement.ts";
import { connectorOf } from "./transfer.ts";

const DATA_SOURCE = "metrics-data-source";

/** The sidecar's default for the engine's port was 8001, and is now 8200. */
const DEFAULT_ENGINE_PORTS = [8200, 8001];

/** The sidecar's protocol for each of vLLM's connectors that needs its own. */
const PROTOCOLS: Readonly<Record<string, string>> = {
  NixlConnector: "nixlv2",
  MooncakeConnector: "mooncake",
};

function protocolFor(server: ModelServer): EngineSetting<string> | undefined {
  if (server.program === "sglang") return { value: "sglang", from: server.from };
  const connector = connectorOf(server);
  return PROTOCOLS[connector?.value ?? ""]
    ? connector && mapSetting(connector, (name) => PROTOCOLS[name])
    : undefined;
}

/** `flag` is the sidecar's, for the fix. Where a newer spelling is in use, that is set instead. */
const SIDECAR_AGREEMENTS: readonly (Agreement<ModelServer, Front> & { flag: string })[] = [
  {
    what: "the engine's port",
    so: "every request gets 502",
    flag: "--vllm-port",
    read({ metricsPort }, { line }) {
      const usual = DEFAULT_ENGINE_PORTS.find((port) => port === metricsPort.value) ?? 8200;
      const given = line.text("model-server-port") ?? line.text("vllm-port");
      return [metricsPort, asInteger(given ?? line.otherwise(String(usual), "the sidecar's default"))];
    },
  },
  {
    what: "the protocol for KV transfer",
    so: "requests with a prefill pod fail",
    flag: "--connector",
    read(server, { line }) {
      const needed = protocolFor(server);
      return (
        needed && [
          needed,
          line.text("kv-connector", "connector") ?? line.otherwise("nixlv2", "the sidecar's default"),
        ]
      );
    },
  },
  {
    what: "whether the engine speaks TLS",
    so: "every request gets 502",
    flag: "--decoder-use-tls",
    read({ tls }, { line }) {
      const stages = line.text("enable-tls");
      // The flag may be repeated, and only the last is kept here.
      if (stages && !stages.value?.includes("decoder")) return undefined;
      const given = stages ? { ...stages, value: true } : line.toggle("decoder-use-tls");
      return [tls, given ?? line.otherwise(false, "no --enable-tls=decoder")];
    },
  },
];

export const sidecarFitsEngine: ServingCheck = {
  code: "EPP441",
  severity: "error",
  claim: "The routing sidecar fits the engine beside it",
  explanation: `llm-d's routing sidecar takes the pod's requests and passes them to the engine. The two need different ports, and must agree on ${SIDECAR_AGREEMENTS.map(({ what }) => what).join(", on ")}. A difference from a default is a warning.`,
  causedBy: ["EPP440"],
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { front, metricsPort, container } = server.settings;
      if (front?.program !== "routing-sidecar") return SKIP;
      const place = inContainer(server, front);
      if (metricsPort.value !== undefined && metricsPort.value === front.port.value) {
        return {
          ...place,
          message: "The sidecar and the engine listen on one port, so one of them cannot start",
          evidence: [
            `in ${server.name}, both have ${metricsPort.value} (${front.port.from}; ${metricsPort.from})`,
          ],
          fix: edit(
            server,
            `move container ${container} and its probes to --port=8200, and give the sidecar --vllm-port=8200`,
          ),
        };
      }
      const names = [`the engine of ${server.name}`, `the sidecar of ${server.name}`] as const;
      return combine(
        SIDECAR_AGREEMENTS.map((row) =>
          judgeAgreement(
            row,
            [server.settings, front],
            names,
            ({ value }, { from }) => ({
              ...place,
              fix:
                from === "--enable-tls"
                  ? edit(server, "take decoder out of the sidecar's --enable-tls")
                  : addFlags(server, [`${from.startsWith("--") ? from : row.flag}=${value}`], front),
            }),
            "The engine and its sidecar",
          ),
        ),
      );
    }),
};

export const speaksPlainHttp: ServingCheck = {
  code: "EPP446",
  severity: "error",
  claim: "The gateway and the picker speak the model servers' protocol",
  explanation:
    "Gateways and pickers speak plain HTTP to a pool's pods unless they are told otherwise. An engine speaks only TLS with --ssl-certfile, and llm-d's routing sidecar does unless it has --secure-proxy=false. A picker is told by the scheme of its metrics-data-source. Of the ways to tell a gateway, doctor sees only a DestinationRule, so that half is a warning.",
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { front, engine, metricsPort } = server.settings;
      if (snapshot.pool.state !== "found" || engine === "dynamo") return SKIP;
      const targets = snapshot.pool.object.spec.targetPorts.map(({ number }) => number);
      if (targets.some((port) => otherContainerListens(server, port))) return SKIP;
      const sidecar = targets.includes(metricsPort.value ?? 0) ? undefined : front;
      const tls = sidecar?.tls ?? server.settings.tls;
      if (tls.value === undefined) return unsure(server, tls);
      // An older sidecar has no TLS, and a page that was read proves it.
      if (!tls.value || server.page) return PASS;

      const picker = hasF5EPP(snapshot) ? snapshot : undefined;
      const isBlind =
        picker && parametersOf(DATA_SOURCE, picker)?.scheme !== "https" && !isScraped(server, picker);
      const originates = itemsOf(snapshot.destinationRules).some(
        ({ spec }) => spec?.trafficPolicy?.tls?.mode === "SIMPLE" && !spec.host?.includes("epp"),
      );
      if (!isBlind && originates) return PASS;
      return {
        ...inContainer(server, sidecar ?? server.settings),
        severity: isBlind && !tls.isDefault ? "error" : "warning",
        inferred: !isBlind || tls.isDefault,
        message: isBlind
          ? "The pod speaks only HTTPS and the picker plain HTTP, so it sees no load"
          : "The pod speaks only HTTPS, so requests fail unless the gateway is set to use TLS",
        evidence: [`${sidecar ? "the sidecar of " : ""}${server.name} serves https (${tls.from})`],
        fix: sidecar
          ? addFlags(server, ["--secure-proxy=false"], sidecar)
          : [
              byHand(
                "Have the gateway dial the pods over TLS, or take --ssl-certfile and --ssl-keyfile from the engine.",
              ),
              ...(isBlind ? [setParameters(picker, DATA_SOURCE, { scheme: "https" }, DATA_SOURCE)] : []),
            ],
      };
    }),
};

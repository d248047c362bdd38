import { ENGINES } from "../../../../picker/engines/engines.ts";
import { PASS, type ServingCheck } from "../../check.ts";
import type { Shell } from "../../shell.ts";
import { addFlags, inContainer, removeFlag, setVariable } from "./fixes.ts";
import { eachKnownServer, isScraped, type KnownServer, unsure } from "./servers.ts";

export const metricsSwitch: ServingCheck = {
  code: "EPP404",
  severity: "error",
  claim: "The model servers export their load",
  explanation:
    "The picker scores pods by their queue and their KV-cache use. SGLang exports those only with --enable-metrics, a Dynamo worker only with DYN_SYSTEM_PORT, and vLLM unless it has --disable-log-stats.",
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { metrics } = server.settings;

      if (metrics.value || isScraped(server, snapshot)) return PASS;
      if (metrics.value === undefined) return unsure(server, metrics);
      return {
        ...inContainer(server),
        // Another picker may be set to do without them.
        severity: snapshot.spec ? "error" : "warning",
        message:
          "The model server exports no load metrics, so the picker cannot tell a busy pod from an idle one",
        evidence: [`${server.name} has ${metrics.from}`],
        fix: turnOn(server, snapshot.scrapePort ?? ENGINES.dynamo.metricsPort),
      };
    }),
};

function turnOn(server: KnownServer, port: number): Shell[] {
  const { engine, program, metricsPort } = server.settings;
  if (engine === "dynamo" && metricsPort.value === undefined)
    return setVariable(server, "DYN_SYSTEM_PORT", String(port));
  return program.endsWith("sglang")
    ? addFlags(server, ["--enable-metrics"])
    : removeFlag(server, "--disable-log-stats");
}

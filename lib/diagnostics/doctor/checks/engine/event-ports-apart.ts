import { REPLAY_OFFSETS } from "../../../../picker/cache/events.ts";
import { UNKNOWN_TEXT } from "../../../workload/environment.ts";
import { localRanksOf } from "../../../workload/ranks.ts";
import { PASS, type ServingCheck, SKIP } from "../../check.ts";
import type { Shell } from "../../shell.ts";
import { addFlags, edit, inContainer } from "./fixes.ts";
import { eachKnownServer, type KnownServer, unsure } from "./servers.ts";

export const eventPortsApart: ServingCheck = {
  code: "EPP465",
  severity: "error",
  claim: "No two data-parallel ranks bind one port for cache events",
  explanation: `vLLM and SGLang add each rank's number to the port of endpoint and to that of replay_endpoint. With 5557 and 5558, rank 1 publishes on rank 0's replay port, and the engine crashes as it starts. This picker finds a replay port that is ${REPLAY_OFFSETS.clearOfRanks} above the event port.`,
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { program, line, events } = server.settings;
      if (events.value?.state !== "listening") return SKIP;
      const { port, rest } = events.value;
      const replayPort = Number(/^tcp:.*:(\d+)$/.exec(String(rest?.replay_endpoint))?.[1]);
      if (!replayPort) return SKIP;
      const ranks = localRanksOf(program, line);
      const gap = Math.abs(replayPort - port);
      if (ranks.value === undefined) return gap < REPLAY_OFFSETS.clearOfRanks ? unsure(server, ranks) : PASS;
      if (gap >= ranks.value) return PASS;
      return {
        ...inContainer(server),
        message:
          "The ports for cache events and for their replay overlap, so the engine crashes as it starts",
        evidence: [
          `${server.name} publishes from port ${port} and replays from ${replayPort} (${events.from})`,
          `each takes ${ranks.value} in a row, one for each rank (${ranks.from})`,
        ],
        fix: moveReplay(server, `tcp://*:${port + REPLAY_OFFSETS.clearOfRanks}`),
      };
    }),
};

function moveReplay(server: KnownServer, endpoint: string): Shell[] {
  const config = server.settings.line.object("kv-events-config")?.value ?? {};
  // The new flag replaces the old one whole, and a value known only at run time cannot be repeated.
  return Object.values(config).some((value) => String(value).includes(UNKNOWN_TEXT))
    ? edit(server, `set the replay_endpoint of --kv-events-config to ${endpoint}`)
    : addFlags(server, [`--kv-events-config=${JSON.stringify({ ...config, replay_endpoint: endpoint })}`]);
}

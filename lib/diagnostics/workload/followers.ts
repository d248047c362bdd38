// A server that spans several pods takes requests in only one of them. The others follow it.
import type { Container, Pod } from "../../cluster/kube/objects.ts";
import { commandsOf } from "./commands.ts";
import type { ConfigMaps } from "./environment.ts";
import { runningContainers } from "./model-server.ts";
import { type Launch, launchesOf } from "./programs.ts";
import { asInteger } from "./setting.ts";
import type { Workload } from "./workload.ts";

export interface Following {
  /** What shows it: "--headless". */
  from: string;
  /** The first pod of a StatefulSet leads, and the rest follow. */
  exceptFirst?: boolean;
}

/** Undefined if nothing shows that these pods only follow another. */
export function followingOf(
  pod: Pod["spec"],
  workload: Pick<Workload, "object" | "rank"> | undefined,
  configMaps: ConfigMaps,
): Following | undefined {
  const containers = runningContainers(pod);
  const engines = containers
    .flatMap((container) => launchesOf(container, configMaps))
    .filter(({ program }) => program !== "routing-sidecar" && program !== "dynamo.frontend");
  const signs = engines.map((launch) => signOf(launch, workload?.rank === "worker"));
  const sign = signs.find(Boolean);
  // A script that leaders and workers share starts the server in both ways.
  if (sign && (workload?.rank === "worker" || signs.every(Boolean))) return { from: sign };
  if (workload?.object.kind === "StatefulSet") {
    const ranked = engines.map((launch) => signOf(launch, true)).find(Boolean);
    if (ranked) return { from: ranked, exceptFirst: true };
  }
  // KubeRay writes its workers' command itself.
  const isRayWorker = workload?.rank === "worker" && workload.object.kind.startsWith("RayCluster");
  const joins = isRayWorker
    ? engines.every(({ isGuess, container }) => isGuess || !container.command)
    : engines.every(({ isGuess }) => isGuess) && containers.some((each) => joinsRay(each, configMaps));
  return joins ? { from: "a command that only joins a Ray cluster" } : undefined;
}

/** `isLater` says that a rank which is known only at run time is not 0. */
function signOf({ program, line }: Launch, isLater: boolean): string | undefined {
  if (line.toggle("headless")?.value) return "--headless";
  const given = program.endsWith("sglang") && line.text("nnodes")?.value !== "1" && line.text("node-rank");
  if (!given) return undefined;
  const rank = asInteger(given).value;
  return (rank === undefined ? isLater : rank > 0) ? "a --node-rank above 0" : undefined;
}

function joinsRay(container: Container, configMaps: ConfigMaps): boolean {
  const wanted = (argv: readonly string[]): boolean =>
    /\bray start |multi-node-serving\.sh /.test(argv.join(" "));
  const lines = commandsOf(container, configMaps, wanted).map(({ argv }) => argv.join(" "));
  return lines.length > 0 && lines.every((line) => / --address\b|\.sh worker\b/.test(line));
}

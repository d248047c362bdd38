import { percentile } from "../lib/core/percentile.ts";

const RUNS = 30;

function timeMs(command: string[]): number {
  const startedAt = performance.now();
  if (!Bun.spawnSync(command).success) throw new Error(`${command.join(" ")} failed`);
  return performance.now() - startedAt;
}

/** `--help` against kubectl's own quickest command, in alternating runs. */
export function benchStartup(binary: string): string {
  const kubectl = Bun.which("kubectl");
  const runs = Array.from({ length: RUNS }, () => ({
    ours: timeMs([binary, "--help"]),
    theirs: kubectl ? timeMs([kubectl, "version", "--client"]) : 0,
  }));
  const [ours, theirs] = (["ours", "theirs"] as const).map((side) =>
    percentile(
      runs.map((run) => run[side]),
      50,
    ),
  ) as [number, number];
  const comparison = kubectl
    ? `kubectl version --client ${theirs.toFixed(1)} ms, ratio ${(ours / theirs).toFixed(2)}`
    : "put kubectl on PATH to compare";
  return `Start-up, median of ${RUNS}: --help ${ours.toFixed(1)} ms; ${comparison}`;
}

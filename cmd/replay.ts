import { CannotRun } from "../lib/core/failure.ts";
import { count } from "../lib/core/words.ts";
import { readConfigFile } from "../lib/picker/config/files.ts";
import { configuredPolicy } from "../lib/simulation/replay/configured-policy.ts";
import type { PodModel } from "../lib/simulation/replay/engine-model.ts";
import { readTraffic } from "../lib/simulation/replay/input/traffic.ts";
import { type CreatePolicy, POLICIES, seeing } from "../lib/simulation/replay/policies.ts";
import { POLICY_NAMES, type PolicyName, type ResponseView } from "../lib/simulation/replay/policy-names.ts";
import { formatStudy } from "../lib/simulation/replay/print.ts";
import { type StudyOptions, study } from "../lib/simulation/replay/study.ts";
import { printable } from "../lib/ui/print/text.ts";
import { note, outputWidth, print, printStyled } from "./output.ts";

/** How often progress is shown: in place on a terminal, and as a line elsewhere. */
const PROGRESS_MS = { terminal: 100, log: 5000 };
const CLEAR_LINE = "\r\x1b[K";

interface ReplayFlags {
  filename: string[];
  pods?: number;
  capacity?: boolean;
  speed: number;
  ttft: number;
  tpot: number;
  policy?: readonly PolicyName[];
  configFile?: string[];
  responses: ResponseView;
  output?: "json";
  model?: string[];
  blockSize: number;
  timeUnit?: "s" | "ms";
  spread?: number;
  outputTokens?: number;
  prefillRate?: number;
  attentionTokens?: number;
  stepTime?: number;
  sequenceTime?: number;
  contextTime?: number;
  overhead?: number;
  tokenizeRate?: number;
  maxRunning?: number;
  batchTokens?: number;
  asyncScheduling: boolean;
  cacheTokens?: number[];
  slowdown?: number[];
  fit: boolean;
}

export async function replay(flags: ReplayFlags): Promise<void> {
  if (flags.capacity && flags.pods && flags.speed !== 1)
    throw new CannotRun("--capacity searches for the speed; leave out one of --capacity and --speed");
  const policies = new Map<string, CreatePolicy>(
    (flags.policy ?? POLICY_NAMES).map((name) => [
      name,
      name === "default" ? seeing(flags.responses, POLICIES[name]) : POLICIES[name],
    ]),
  );
  const notes: string[] = [];
  if (flags.responses !== "bodies")
    notes.push(
      `This picker's gateway shows it ${flags.responses === "none" ? "no responses" : "no response bodies"}. The rivals see them whole.`,
    );
  for (const file of flags.configFile ?? []) {
    const { policy, unsimulated } = await readConfigFile(file, configuredPolicy);
    policies.set(policies.has(file) ? `./${file}` : file, seeing(flags.responses, policy));
    notes.push(...unsimulated.map((what) => `${file}: ${what}`));
  }

  using progress = progressLine();
  progress.show("Reading the trace");
  const traffic = await readTraffic(flags.filename, { ...flags, models: flags.model });
  progress.show(`Preparing ${count(traffic.requests.length, "request")}`);
  const onProgress: StudyOptions["onProgress"] = (name, { fleet, speed }, share) => {
    if (!progress.isDue()) return;
    const place = `${[...policies.keys()].indexOf(name) + 1} of ${policies.size}`;
    const run = `${count(fleet.length, "pod")} at ${Number(speed.toPrecision(3))}x`;
    progress.show(`Replaying ${name} (${place}) on ${run}: ${Math.floor(100 * share)}%`);
  };
  const result = study(
    { ...traffic, notes: [...traffic.notes, ...notes] },
    {
      policies,
      objectives: { ttftMs: flags.ttft, tpotMs: flags.tpot },
      pods: flags.pods,
      findsCapacity: flags.capacity ?? false,
      speed: flags.speed,
      spreadMs: flags.spread ?? 0,
      engine: engineFrom(flags),
      cacheTokens: flags.cacheTokens,
      slowdowns: flags.slowdown,
      fits: flags.fit,
      onProgress,
    },
  );
  progress.clear();
  if (flags.output) print(JSON.stringify(result, null, 2));
  else printStyled(formatStudy(result, outputWidth()));
}

function engineFrom(flags: ReplayFlags): Partial<PodModel> {
  const engine: Partial<PodModel> = {
    prefillTokensPerSecond: flags.prefillRate,
    prefillHalvingTokens: flags.attentionTokens,
    stepMs: flags.stepTime,
    stepMsPerSequence: flags.sequenceTime,
    stepMsPerContextToken: flags.contextTime && flags.contextTime / 1000,
    overheadMs: flags.overhead,
    tokenizeTokensPerSecond: flags.tokenizeRate,
    maxRunning: flags.maxRunning,
    prefillTokensPerStep: flags.batchTokens,
    asyncScheduling: flags.asyncScheduling,
  };
  return Object.fromEntries(Object.entries(engine).filter(([, value]) => value !== undefined));
}

function progressLine(): Disposable & { isDue(): boolean; show(text: string): void; clear(): void } {
  const isTerminal = process.stderr.isTTY && process.env.TERM !== "dumb";
  const periodMs = isTerminal ? PROGRESS_MS.terminal : PROGRESS_MS.log;
  let shownAt = performance.now();
  const isDue = (): boolean => performance.now() - shownAt >= periodMs;
  const clear = (): unknown => isTerminal && process.stderr.write(CLEAR_LINE);
  return {
    isDue,
    clear,
    show(text) {
      if (isTerminal)
        process.stderr.write(CLEAR_LINE + printable(text).slice(0, (process.stderr.columns || 80) - 1));
      else if (isDue()) note(text);
      else return;
      shownAt = performance.now();
    },
    [Symbol.dispose]: clear,
  };
}

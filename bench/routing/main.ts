import { basename } from "node:path";
import { Command, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { integer } from "../../cmd/flags.ts";
import { capacityOf } from "./capacity.ts";
import { chart } from "./chart.ts";
import { ENGINE_MODEL } from "./engine-model.ts";
import { POLICIES } from "./policies.ts";
import { replay, type Setting } from "./replay.ts";
import { describe, type Run } from "./results.ts";
import { type Arrival, readTrace, spread } from "./trace.ts";
import { WORKLOADS } from "./workloads.ts";

const LOADS = [0.5, 0.8, 0.95];

function shares(text: string): number[] {
  const loads = text
    .split(",")
    .map((each) => (each.endsWith("%") || Number(each) > 5 ? Number.parseFloat(each) / 100 : Number(each)));
  if (loads.every((load) => load >= 0.01 && load <= 5)) return loads;
  throw new InvalidArgumentError("Give shares of capacity, such as 0.8 or 50%,80%,95%.");
}

/** With no loads, at the recorded speed. */
function compare(
  workload: string,
  arrivals: Arrival[],
  loads: number[] | undefined,
  setting: Omit<Setting, "speed">,
): Run[] {
  const capacity = capacityOf(arrivals, setting);
  return (loads ?? [1 / capacity]).map((load) => {
    const speed = loads ? load * capacity : 1;
    const policies = Object.entries(POLICIES).map(([name, config]) => ({
      name,
      ...replay(arrivals, config, { ...setting, speed }),
    }));
    return { workload, load, speed, policies };
  });
}

export const routing = new Command("routing")
  .description("replay requests through the scheduler, on simulated engines in virtual time")
  .option("--trace <file>", "requests in Mooncake's format (default: generated workloads)")
  .addOption(
    new Option("--workload <name>", "only this generated workload")
      .choices(Object.keys(WORKLOADS))
      .conflicts("trace"),
  )
  .option("--load <shares>", "of capacity (default: a trace's recorded speed, or 50%,80%,95%)", shares)
  .option("--spread <ms>", "delay each request of a trace by up to this long", integer(0, 1e6), 0)
  .option("--pods <count>", "simulated pods", integer(1, 1000), 16)
  .option("--cache-tokens <count>", "in each pod's cache", integer(4096, 1e8), ENGINE_MODEL.cacheTokens)
  .option("--seed <text>", "for generated workloads", "1")
  .option("--no-streamed", "show the picker only the end of each response")
  .option("--chart <file>", "also draw the results, as SVG")
  .addOption(new Option("-o, --output <format>").choices(["json"]))
  .action(
    async ({
      trace,
      workload,
      load,
      spread: spreadMs,
      pods,
      cacheTokens,
      seed,
      streamed,
      chart: chartFile,
      output,
    }) => {
      const setting = { pods, model: { ...ENGINE_MODEL, cacheTokens }, streamed };
      const runs = trace
        ? compare(basename(trace), spread(await readTrace(trace), spreadMs), load, setting)
        : Object.entries(WORKLOADS)
            .filter(([name]) => name === (workload ?? name))
            .flatMap(([name, generate]) => compare(name, generate(seed), load ?? LOADS, setting));
      if (chartFile) await Bun.write(chartFile, chart(runs));
      // `policies` is there for any number of runs: it repeats the first.
      console.log(output ? JSON.stringify({ ...runs[0], runs }, null, 2) : runs.map(describe).join("\n"));
    },
  );

import { count, percent, some } from "../../core/words.ts";
import type { EndpointReport } from "../../picker/report/report.ts";
import type { Diagnosis } from "../doctor/finding.ts";
import { asClause, type Explanation } from "../explain/explanation.ts";
import { type NodeSummary, nodeOf, ok, readiness } from "../explain/node.ts";
import type { PoolReport } from "./pool-snapshot.ts";

/** What `explain NAME` says of an F5EPP, from nothing but the running picker's report. */
export function explainPool(url: string, pool: PoolReport, { findings, notChecked }: Diagnosis): Explanation {
  const { pool: name, models, endpoints, engine, mode, blockSize, tokenizer, prefix, scorers } = pool;
  const worst = findings.find(({ severity }) => severity !== "info");
  const state = worst
    ? `but ${asClause(worst.message)}`
    : `and nothing is wrong${notChecked.length > 0 ? " in what could be checked" : ""}`;
  const serving = endpoints.filter(({ ejection }) => !ejection).length;
  const children = endpoints.map((each) =>
    nodeOf({ kind: "Endpoint", metadata: { name: each.name } }, summaryOf(each)),
  );
  const settings = {
    engine,
    mode,
    blockSize,
    tokenizer: tokenizer.name ?? tokenizer.state,
    "prefix by": prefix.level ?? "-",
  };
  return {
    name,
    namespace: "",
    url,
    verdict: `Pool ${name} has ${count(serving, "endpoint")} in service, ${state}.`,
    health: worst ? (worst.severity as "error" | "warning") : "ok",
    conditions: [],
    tree: [
      nodeOf(
        { kind: "Pool", metadata: { name } },
        readiness(serving, endpoints.length, some(models)),
        children,
      ),
    ],
    settings: Object.entries(settings).map(([name, value]) => ({ name, value, origin: "running" })),
    routing: {
      source: `the scorers that ${url} reports`,
      profiles: [...Map.groupBy(scorers, ({ profile }) => profile)].map(([name, members]) => ({
        name,
        entries: members.map(({ name: plugin, weight, abstained }) => ({
          plugin,
          weight,
          abstained,
          origin: "running",
        })),
      })),
      plugins: [],
      deleted: [],
      settings: [],
    },
    findings,
    notChecked,
  };
}

function summaryOf({ ejection, scrape, share, inFlight }: EndpointReport): NodeSummary {
  if (ejection) return { health: "error", summary: `ejected: ${ejection.message}` };
  if (scrape.trouble) return { health: "warning", summary: `no metrics: ${scrape.trouble.message}` };
  return ok(`${percent(share)} of recent requests`, `${inFlight} in flight`);
}

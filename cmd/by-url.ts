// status, explain and tui for a picker that --url names. They need no cluster.
import { keyOf } from "../lib/cluster/kube/objects.ts";
import { CannotRun, Failure, Invalid } from "../lib/core/failure.ts";
import { diagnosePools } from "../lib/diagnostics/standalone/diagnose-pools.ts";
import { explainPool } from "../lib/diagnostics/standalone/explain-pool.ts";
import { PickerApi } from "../lib/diagnostics/standalone/picker-api.ts";
import { POOLS_SCOPE, poolsNamed, standInFor } from "../lib/diagnostics/standalone/pool-snapshot.ts";
import { DECISIONS_KEPT } from "../lib/picker/report/report.ts";
import { explanationLines } from "../lib/ui/print/explanation.ts";
import { type ObjectFormat, serialize } from "../lib/ui/print/objects.ts";
import { requestLines, requestListLines } from "../lib/ui/print/request.ts";
import { poolTables } from "../lib/ui/print/status.ts";
import type { Answer, ExplainFlags } from "./explain.ts";
import { hasTerminal, note, print } from "./output.ts";
import { stopRequested } from "./signals.ts";

const WATCH_MS = 2000;

export async function statusByUrl(
  url: string,
  name: string | undefined,
  { output, watch }: { output?: ObjectFormat | "wide"; watch?: boolean },
): Promise<void> {
  const api = new PickerApi(url);
  let shown: string | undefined;
  async function show(): Promise<void> {
    const whole = await api.report();
    const report = { ...whole, pools: poolsNamed(whole, name) };
    const names = report.pools.map(({ pool }) => pool).join("\n");
    const text =
      output === "json" || output === "yaml"
        ? serialize(report, output)
        : output === "name"
          ? names
          : poolTables(report);
    if (text !== shown) print(shown === undefined ? text : `${output === "yaml" ? "---" : ""}\n${text}`);
    shown = text;
  }
  await show();
  if (!watch) return;
  const stopping = stopRequested().then(() => "stop");
  while ((await Promise.race([stopping, Bun.sleep(WATCH_MS)])) !== "stop") {
    await show().catch((error) => {
      if (!(error instanceof Failure)) throw error;
      note(`warning: ${error.message}`);
    });
  }
}

export async function explainByUrl(
  url: string,
  name: string | undefined,
  flags: ExplainFlags,
): Promise<Answer> {
  const api = new PickerApi(url);
  const report = await api.report();
  const pools = poolsNamed(report, name);
  if (flags.request !== undefined) return explainOne(api, flags.request.trim());
  if (flags.requests) {
    const all = await api.requests(name ? DECISIONS_KEPT : flags.limit);
    const requests = all
      .filter(({ model }) => !name || pools[0]?.models.includes(model))
      .slice(0, flags.limit);
    if (requests.length === 0) note("The picker has had no request since it started.");
    return {
      value: { requests, unanswered: [] },
      lines: () => (requests.length > 0 ? requestListLines(requests) : []),
    };
  }
  if (pools.length === 0)
    throw new Invalid(`no endpoint has answered yet; "kubectl epp doctor --url ${api.url}" says why`);
  const explained = pools.map((pool) => explainPool(api.url, pool, diagnosePools(api.url, report, [pool])));
  return {
    value: name ? (explained[0] as object) : { pools: explained },
    lines: (width) =>
      explained.flatMap((each) => [[], ...explanationLines(each, new Date(), width)]).slice(1),
  };
}

async function explainOne(api: PickerApi, id: string): Promise<Answer> {
  if (/^\.*$/.test(id)) throw new CannotRun("--request needs a request's id; list them with --requests");
  const value = await api.request(id);
  if (value) return { value, lines: (width) => requestLines(value, width) };
  throw new Invalid(
    `the picker knows no request "${id}" among its latest ${DECISIONS_KEPT}; list them with --requests`,
  );
}

export async function tuiByUrl(url: string, name: string | undefined): Promise<void> {
  if (!hasTerminal()) {
    note("There is no terminal to draw on, so this is the output of status.");
    return statusByUrl(url, name, {});
  }
  const api = new PickerApi(url);
  const [first, second] = poolsNamed(await api.report(), name);
  const [{ runTui }, { UrlSource }, { ViewStore }] = await Promise.all([
    import("../lib/ui/tui/app.tsx"),
    import("../lib/ui/tui/url-source.ts"),
    import("../lib/ui/tui/view-store.ts"),
  ]);
  const picker = first && !second ? keyOf(standInFor(first).metadata) : undefined;
  await runTui(new ViewStore(new UrlSource(api), POOLS_SCOPE), picker ? { page: "pods", picker } : undefined);
}

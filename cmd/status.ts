import { F5EPP_KIND, type StoredF5EPP } from "../lib/api/kinds.ts";
import type { KubeClient, Scope } from "../lib/kube/client.ts";
import { Informer } from "../lib/kube/informer.ts";
import { displayName } from "../lib/kube/objects.ts";
import { SILENT } from "../lib/log.ts";
import { formatList, formatObject, type ObjectFormat } from "../lib/print/objects.ts";
import { type StatusView, statusHeader, statusRow, summarize } from "../lib/print/status.ts";
import { table } from "../lib/print/text.ts";
import { type ClusterFlags, clientFor, describeScope } from "./cluster.ts";
import { note, print } from "./output.ts";
import { type SelectFlags, select } from "./select.ts";
import { stopRequested } from "./signals.ts";

interface StatusFlags extends ClusterFlags, SelectFlags {
  output?: ObjectFormat | "wide";
  watch?: boolean;
}

export async function status(name: string | undefined, flags: StatusFlags): Promise<void> {
  const client = clientFor(flags);
  const { epps, scope } = await select(client, name, flags);
  if (flags.watch) return follow(client, scope, flags);

  const { output } = flags;
  if (output && output !== "wide")
    return print(name && epps[0] ? formatObject(epps[0], output) : formatList(epps, output));
  if (epps.length === 0)
    return note(`No F5EPP in ${describeScope(scope)}. Make one with "kubectl epp create".`);

  const view = viewOf(flags);
  print(table([statusHeader(view), ...epps.map((epp) => statusRow(epp, view))]));
  for (const epp of output ? [] : epps) {
    const { why } = summarize(epp);
    if (why) note(`${epp.metadata.name}: ${why}`);
  }
}

async function follow(client: KubeClient, scope: Scope, flags: StatusFlags): Promise<void> {
  const { output } = flags;
  const widths: number[] = [];
  function onUpdate(changed: StoredF5EPP[]): void {
    const isGone = (epp: StoredF5EPP): boolean => informer.get(epp.metadata) !== epp;
    const present = changed.filter((epp) => !isGone(epp));
    for (const epp of changed.filter(isGone)) note(`${displayName(epp)} deleted`);
    if (output && output !== "wide") {
      for (const epp of present) print(`${output === "yaml" ? "---\n" : ""}${formatObject(epp, output)}`);
      return;
    }
    const view = viewOf(flags);
    const header = widths.length === 0 ? [statusHeader(view)] : [];
    print(table([...header, ...present.map((epp) => statusRow(epp, view))], widths));
  }

  const warn = (fields: object, message: string): void =>
    note(`warning: ${message}: ${Object.values(fields).join(": ")}`);
  const informer = new Informer(client, F5EPP_KIND, scope, { logger: { ...SILENT, warn }, onUpdate });
  const stop = new AbortController();
  await informer.sync();
  informer.start(stop.signal);
  await stopRequested();
  stop.abort();
}

function viewOf({ allNamespaces, output }: StatusFlags): StatusView {
  return { allNamespaces, wide: output === "wide", now: new Date() };
}

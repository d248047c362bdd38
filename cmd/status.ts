import { F5EPP_KIND } from "../lib/cluster/api/kinds.ts";
import type { KubeClient, ListScope } from "../lib/cluster/kube/client.ts";
import { Informer } from "../lib/cluster/kube/informer.ts";
import { displayName, type Kind, type KubeObject, keyOf } from "../lib/cluster/kube/objects.ts";
import { NETWORK_FUNCTION_SET } from "../lib/controller/network-functions/kinds.ts";
import { SILENT } from "../lib/core/log.ts";
import { formatList, formatObject, type ObjectFormat } from "../lib/ui/print/objects.ts";
import { tableOf } from "../lib/ui/print/status.ts";
import { table } from "../lib/ui/print/text.ts";
import { type ClusterFlags, clientFor, describeScope } from "./cluster.ts";
import { note, print } from "./output.ts";
import { type SelectFlags, selectObjects, targetOf } from "./select.ts";
import { stopRequested } from "./signals.ts";
import { pickerTable, type StatusTable, setTable } from "./status-boards.ts";

/** How often -w refreshes figures that no watch reports. Shorter is fresher, and costs more requests. */
const POLL_MS = 5000;

interface StatusFlags extends ClusterFlags, SelectFlags {
  output?: ObjectFormat | "wide";
  watch?: boolean;
}

export async function status(argument: string | undefined, flags: StatusFlags): Promise<void> {
  const { kind, name } = targetOf(argument);
  const client = await clientFor(flags);
  const view = { allNamespaces: flags.allNamespaces, wide: flags.output === "wide" };
  return kind === NETWORK_FUNCTION_SET
    ? show(client, NETWORK_FUNCTION_SET, name, setTable(client, view), flags)
    : show(client, F5EPP_KIND, name, pickerTable(client, view), flags);
}

async function show<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  name: string | undefined,
  statusTable: StatusTable<T>,
  flags: StatusFlags,
): Promise<void> {
  const { objects, scope } = await selectObjects(client, kind, name, flags);
  if (flags.watch) return follow(client, kind, scope, statusTable, flags);

  const { output } = flags;
  if (output && output !== "wide")
    return print(name && objects[0] ? formatObject(objects[0], output) : formatList(objects, output));
  if (objects.length === 0) return note(`No ${kind.kind} in ${describeScope(scope)}.${statusTable.ifEmpty}`);

  const rows = await statusTable.rows(objects);
  print(tableOf(rows.map(({ cells }) => cells)));
  const endpoints = rows.flatMap((row) => row.endpoints ?? []);
  if (endpoints.length > 0) print(`\n${tableOf(endpoints)}`);
  for (const { object, notes } of rows) {
    for (const text of notes)
      note(`${flags.allNamespaces ? keyOf(object.metadata) : object.metadata.name}: ${text}`);
  }
}

async function follow<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  scope: ListScope,
  statusTable: StatusTable<T>,
  { output }: StatusFlags,
): Promise<void> {
  const widths: number[] = [];
  const shown = new Map<string | undefined, string>();
  let printing = Promise.resolve();

  /** Prints the rows that differ from their last printing by more than their age. */
  async function printRows(objects: T[]): Promise<void> {
    const news = (await statusTable.rows(objects)).filter(({ object: { metadata }, cells }) => {
      const fingerprint = JSON.stringify({ ...cells, AGE: undefined });
      return shown.get(metadata.uid) !== fingerprint && shown.set(metadata.uid, fingerprint);
    });
    const header = widths.length === 0 && news[0] ? [Object.keys(news[0].cells)] : [];
    print(table([...header, ...news.map(({ cells }) => Object.values(cells))], widths));
  }

  function onUpdate(changed: T[]): void {
    const present = changed.filter((object) => informer.get(object.metadata) === object);
    const gone = changed.filter((object) => informer.get(object.metadata) !== object);
    printing = printing
      .then(async () => {
        for (const object of gone) {
          shown.delete(object.metadata.uid);
          note(`${displayName(object)} deleted`);
        }
        if (!output || output === "wide") return printRows(present);
        for (const object of present)
          print(`${output === "yaml" ? "---\n" : ""}${formatObject(object, output)}`);
      })
      .catch((error) => note(`warning: ${error.message}`));
  }

  const warn = (fields: object, message: string): void =>
    note(`warning: ${message}: ${Object.values(fields).join(": ")}`);
  const informer = new Informer(client, kind, scope, { logger: { ...SILENT, warn }, onUpdate });
  const stop = new AbortController();
  await informer.sync();
  if (informer.list().length === 0) note(`No ${kind.kind} in ${describeScope(scope)} yet.`);
  informer.start(stop.signal);

  const stopping = stopRequested().then(() => "stop");
  while ((await Promise.race([stopping, printing.then(() => Bun.sleep(POLL_MS))])) !== "stop") {
    if ((!output || output === "wide") && !informer.outage) onUpdate(informer.list());
  }
  stop.abort();
}

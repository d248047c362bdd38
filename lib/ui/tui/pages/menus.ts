import { CONDITION_TYPES } from "../../../cluster/api/status.ts";
import { MARKS } from "../../print/explanation.ts";
import { aligned, wrap } from "../../print/layout.ts";
import { accent, bold, dim, warn } from "../../print/style.ts";
import { BINDINGS, faultBindings } from "../keys.ts";
import { columnWidth, type Page, tablePage } from "../page.ts";
import type { ViewState } from "../view-state.ts";

const ALL = "all namespaces";

export function namespacesPage({ namespaces, namespace, visited, pickers = [] }: ViewState): Page {
  const counts = Map.groupBy(pickers, ({ epp }) => epp.metadata.namespace ?? "");
  const rows = [ALL, ...new Set([...(namespaces?.value ?? []), ...visited, ...counts.keys()].sort())];
  const countIn = (name: string): string => {
    if (namespace && name !== namespace) return "";
    return String(name === ALL ? pickers.length : (counts.get(name)?.length ?? 0));
  };
  return tablePage(
    {
      rows,
      keyOf: String,
      textOf: String,
      empty: "",
      columns: [
        { title: "NAMESPACE", width: columnWidth("NAMESPACE", rows, 63), cell: String },
        {
          title: "PICKERS",
          cell: (name) => [countIn(name), dim(name === (namespace ?? ALL) ? "  (current)" : "")],
        },
      ],
      open: (name) => ({ namespace: name === ALL ? undefined : name }),
    },
    namespaces?.failure ? [[warn(`Only some are listed: ${namespaces.failure}`)]] : [],
  );
}

export function helpPage(viewState: ViewState, width: number): Page {
  const keys = [...faultBindings(viewState), ...BINDINGS].map(({ label, help }) => [accent(label), help]);
  const columns = [
    ["A R P V", `${CONDITION_TYPES.join(", ")}`],
    [[MARKS.ok, " ", MARKS.error, " ", MARKS.unknown], "True, False, and Unknown or not reported"],
    ["HIT", "the share of recent prompt tokens that the chosen pod was believed to hold"],
    ["SHARE", "the pod's part of the picker's recent picks"],
    ["SCRAPE, EVENT", "the age of the pod's metrics, and of its latest cache event"],
    ["-", "not known, which is not zero"],
  ];
  return {
    text: [
      [bold("Keys")],
      ...aligned(keys, width),
      [],
      [bold("Columns")],
      ...aligned(columns, width),
      [],
      ...wrap([dim("Nothing here changes the cluster.")], width),
    ],
  };
}

// The one table of keys. The footer's hints and the help page are made from it.
import type { Body } from "./body.ts";
import type { Screen, ScreenState } from "./page.ts";
import { TABS, type ViewState } from "./view-state.ts";

export interface Controls {
  readonly place: ScreenState;
  typing: boolean;
  move(by: (room: number) => number): void;
  open(): void;
  push(route: Screen): void;
  back(): void;
  showTab(choose: (current: number) => number): void;
  switchNamespace(namespace: string | undefined): void;
  copy(what: string, text: string): void;
  quit(): void;
}

export interface Binding {
  keys: readonly string[];
  /** The keys, for people. The footer shows the first word. */
  label: string;
  help: string;
  /** A word for the footer. Without one, only the help page lists the key. */
  hint?: string;
  when?(place: ScreenState, body: Body): boolean;
  run(controls: Controls, key: string, body: Body): void;
}

const FAR = Number.MAX_SAFE_INTEGER;

function movement(keys: string[], label: string, help: string, by: (room: number) => number): Binding {
  return { keys, label, help, run: (controls) => controls.move(by) };
}

function sortTitles({ table }: Body): string[] {
  return table?.columns.filter(({ rank }) => rank).map(({ title }) => title) ?? [];
}

const onTab = ({ route }: ScreenState): boolean => "picker" in route;
const sortable = (_: ScreenState, body: Body): boolean => sortTitles(body).length > 0;

export const BINDINGS: readonly Binding[] = [
  movement(["DOWN", "j"], "↓ j", "down", () => 1),
  movement(["UP", "k"], "↑ k", "up", () => -1),
  movement(["PAGEDOWN", "CTRL-F", "CTRL-D", " "], "PgDn ^f ^d space", "a page down", (room) => room),
  movement(["PAGEUP", "CTRL-B", "CTRL-U"], "PgUp ^b ^u", "a page up", (room) => -room),
  movement(["HOME", "g"], "Home g", "to the top, where decisions resume", () => -FAR),
  movement(["END", "G"], "End G", "to the bottom, where logs resume", () => FAR),
  {
    keys: ["ENTER"],
    label: "enter",
    hint: "open",
    help: "open the selected row",
    when: (_, { table, rows }) => rows.length > 0 && Boolean(table?.open ?? table?.detail),
    run: (controls) => controls.open(),
  },
  {
    keys: ["ESCAPE", "BACKSPACE"],
    label: "esc",
    hint: "back",
    help: "clear the filter, or go back",
    when: ({ route, filter }) => route.page !== "pickers" || filter !== "",
    run: (controls) => controls.back(),
  },
  {
    keys: ["TAB", "RIGHT", "l"],
    label: "tab → l",
    hint: "next",
    help: "the next tab",
    when: onTab,
    run: (controls) => controls.showTab((current) => current + 1),
  },
  {
    keys: ["SHIFT-TAB", "LEFT", "h"],
    label: "shift-tab ← h",
    help: "the previous tab",
    when: onTab,
    run: (controls) => controls.showTab((current) => current - 1),
  },
  {
    keys: TABS.map((_, index) => String(index + 1)),
    label: `1-${TABS.length}`,
    help: "a tab by its number",
    when: onTab,
    run: (controls, key) => controls.showTab(() => Number(key) - 1),
  },
  {
    keys: ["/"],
    label: "/",
    hint: "filter",
    help: "filter: every word must match, and !word must not",
    run(controls) {
      controls.typing = true;
    },
  },
  {
    keys: ["s"],
    label: "s",
    hint: "sort",
    help: "sort by the next column",
    when: sortable,
    run({ place }, _, body) {
      const titles = sortTitles(body);
      const sort = titles[titles.indexOf(place.sort ?? "") + 1];
      Object.assign(place, { sort, reversed: false, selected: undefined });
    },
  },
  {
    keys: ["S"],
    label: "S",
    help: "reverse the order",
    when: sortable,
    run: ({ place }) => void Object.assign(place, { reversed: !place.reversed, selected: undefined }),
  },
  {
    keys: ["c"],
    label: "c",
    hint: "copy",
    help: "copy a finding's fix, a request's id or a name",
    when: (_, { table, rows }) => rows.length > 0 && Boolean(table?.copy),
    run(controls, _, { table, rows, cursor }) {
      if (table?.copy) controls.copy(table.copy.what, table.copy.text(rows[cursor]));
    },
  },
  {
    keys: ["n"],
    label: "n",
    hint: "namespace",
    help: "choose a namespace",
    when: ({ route }) => route.page === "pickers",
    run: (controls) => controls.push({ page: "namespaces" }),
  },
  {
    keys: ["0"],
    label: "0",
    help: "all namespaces",
    when: ({ route }) => route.page === "pickers",
    run: (controls) => controls.switchNamespace(undefined),
  },
  {
    keys: ["?"],
    label: "?",
    hint: "help",
    help: "this page",
    run: (controls) =>
      controls.place.route.page === "help" ? controls.back() : controls.push({ page: "help" }),
  },
  { keys: ["q"], label: "q ^c", hint: "quit", help: "quit", run: (controls) => controls.quit() },
];

export function faultBindings({ faults }: ViewState): Binding[] {
  return faults.map(({ key, name, toggle }) => ({
    keys: [key],
    label: key,
    help: `inject or fix a fault: ${name}`,
    run: toggle,
  }));
}

export function bindingsFor(place: ScreenState, body: Body, viewState: ViewState): Binding[] {
  return [...BINDINGS.filter(({ when }) => when?.(place, body) ?? true), ...faultBindings(viewState)];
}

import type { Line } from "../print/style.ts";
import { type Body, layOut } from "./body.ts";
import { composeScreen, footerLines, headerLines } from "./chrome.ts";
import { bindingsFor, type Controls } from "./keys.ts";
import { type NavigationTarget, type Page, type Screen, type ScreenState, screenStateOf } from "./page.ts";
import { helpPage, namespacesPage } from "./pages/menus.ts";
import { pickerPage } from "./pages/picker.ts";
import { pickersPage } from "./pages/pickers.ts";
import { clamp } from "./table.ts";
import { TABS, type Tab, type ViewState, type VisibleItems } from "./view-state.ts";

const MAX_FILTER_LENGTH = 200;

/** What the keys do beyond the screen. */
export interface Host {
  viewState(): ViewState;
  want(interest: VisibleItems): void;
  switchNamespace(namespace: string | undefined): void;
  copy(text: string): void;
  quit(): void;
}

/** Where the user is, as a stack of pages. Keys go in and lines come out; it knows nothing of Ink. */
export class Session implements Controls {
  readonly #host: Host;
  readonly #stack: ScreenState[] = [screenStateOf({ page: "pickers" })];
  #size = { columns: 80, rows: 24 };
  #notice: string | undefined;
  typing = false;

  constructor(host: Host, start?: Screen) {
    this.#host = host;
    if (start) this.push(start);
  }

  get place(): ScreenState {
    return this.#stack.at(-1) as ScreenState;
  }

  draw(size: { columns: number; rows: number }): Line[] {
    this.#size = size;
    const { header, body, footer } = this.#compose();
    this.#host.want(this.#interest(body));
    return composeScreen(header, body.lines, footer, size);
  }

  /** A character, or the name of a key in capitals, such as ENTER or CTRL-D. */
  press(key: string): void {
    this.#notice = undefined;
    if (key === "CTRL-C") this.quit();
    else if (this.typing) this.#type(key);
    else {
      const { body } = this.#compose();
      const bindings = bindingsFor(this.place, body, this.#host.viewState());
      bindings.find(({ keys }) => keys.includes(key))?.run(this, key, body);
    }
  }

  move(by: (room: number) => number): void {
    const { place } = this;
    const { table, rows, cursor, room } = this.#compose().body;
    if (!table) {
      place.top = clamp(cursor + by(room), 0, rows.length - room);
      return;
    }
    if (rows.length === 0) return;
    place.cursor = clamp(cursor + by(room), 0, rows.length - 1);
    const following = table.flows && place.cursor === (table.flows === "top" ? 0 : rows.length - 1);
    place.selected = following ? undefined : table.keyOf(rows[place.cursor]);
    place.held = table.flows && !following ? (place.held ?? this.#host.viewState()) : undefined;
  }

  open(): void {
    const { table, rows, cursor } = this.#compose().body;
    const row = rows[cursor];
    if (!table || row === undefined) return;
    if (table.open) this.#go(table.open(row));
    else this.push({ page: "row", key: table.keyOf(row), seen: row });
  }

  push(route: Screen): void {
    this.#stack.push(screenStateOf(route));
  }

  back(): void {
    if (this.place.filter) this.place.filter = "";
    else if (this.#stack.length > 1) this.#stack.pop();
  }

  showTab(choose: (current: number) => number): void {
    const { route } = this.place;
    if (!("picker" in route)) return;
    const page = TABS.at(choose(TABS.indexOf(route.page)) % TABS.length) as Tab;
    this.#stack.splice(-1, 1, screenStateOf({ ...route, page }));
  }

  switchNamespace(namespace: string | undefined): void {
    this.#stack.splice(0, this.#stack.length, screenStateOf({ page: "pickers" }));
    this.#host.switchNamespace(namespace);
  }

  copy(what: string, text: string): void {
    this.#host.copy(text);
    this.#notice = `Sent the ${what} to the terminal's clipboard.`;
  }

  quit(): void {
    this.#host.quit();
  }

  #go(destination: NavigationTarget): void {
    if ("picker" in destination) this.push({ page: "overview", ...destination });
    else this.switchNamespace(destination.namespace);
  }

  #type(key: string): void {
    const { place } = this;
    if (key === "UP" || key === "DOWN") this.move(() => (key === "UP" ? -1 : 1));
    if (key === "ENTER" || key === "ESCAPE") this.typing = false;
    if (key === "ESCAPE" || key === "CTRL-U") place.filter = "";
    else if (key === "BACKSPACE") place.filter = [...place.filter].slice(0, -1).join("");
    else if ([...key].length === 1 && place.filter.length < MAX_FILTER_LENGTH) place.filter += key;
  }

  #compose(): { header: Line[]; body: Body; footer: Line[] } {
    const { place } = this;
    const { columns, rows } = this.#size;
    const viewState = this.#host.viewState();
    const header = headerLines(this.#stack, viewState, columns);
    const height = Math.max(1, rows - header.length - (viewState.faults.length > 0 ? 2 : 1));
    const body = layOut(this.#pageAt(this.#stack.length - 1, viewState), place, columns, height);
    Object.assign(place, { top: body.top, cursor: body.cursor });
    const status = { typing: this.typing, notice: this.#notice };
    return { header, body, footer: footerLines(place, body, viewState, status, columns) };
  }

  #pageAt(depth: number, live: ViewState): Page {
    const { route, held: viewState = live } = this.#stack[depth] as ScreenState;
    const width = this.#size.columns - 2;
    if ("picker" in route) return pickerPage(route.page, route.picker, viewState, width);
    if (route.page === "pickers") return pickersPage(viewState, width);
    if (route.page === "namespaces") return namespacesPage(viewState);
    if (route.page !== "row") return helpPage(viewState, width);
    const beneath = this.#pageAt(depth - 1, live);
    if (!("table" in beneath)) return beneath;
    const { rows, keyOf, detail } = beneath.table;
    return { text: detail?.(rows.find((row) => keyOf(row) === route.key) ?? route.seen, width) ?? [] };
  }

  #interest({ table, rows, top, room }: Body): VisibleItems {
    const { page } = this.place.route;
    const [open] = this.#stack.flatMap(({ route }) =>
      "picker" in route ? { key: route.picker, tab: route.page } : [],
    );
    const visible = page === "pickers" && table ? rows.slice(top, top + room).map(table.keyOf) : [];
    return { visible, open, namespaces: page === "namespaces" };
  }
}

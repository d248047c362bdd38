// The header and the footer, which every page shares.

import { age } from "../../core/duration.ts";
import { MARKS } from "../print/explanation.ts";
import { pad, truncate, widthOf, wrap } from "../print/layout.ts";
import { accent, bad, bold, dim, good, type Line, warn } from "../print/style.ts";
import type { Body } from "./body.ts";
import { bindingsFor } from "./keys.ts";
import type { ScreenState } from "./page.ts";
import { TABS, type Tab, type ViewState } from "./view-state.ts";

/** Exactly as many lines as the terminal has, and none wider than it. */
export function composeScreen(
  header: readonly Line[],
  body: readonly Line[],
  footer: readonly Line[],
  { columns, rows }: { columns: number; rows: number },
): Line[] {
  const room = Math.max(0, rows - header.length - footer.length);
  const filled = Array.from({ length: room }, (_, index) => body[index] ?? []);
  return [...header, ...filled, ...footer].slice(0, rows).map((line) => truncate(line, columns));
}

function spread(left: Line, right: Line, width: number): Line {
  const room = width - widthOf(right) - 3;
  return [" ", ...pad(truncate(left, room), room), " ", ...right];
}

export function headerLines(stack: readonly ScreenState[], viewState: ViewState, width: number): Line[] {
  const { context, namespace, outage, now } = viewState;
  const [opened] = stack.flatMap(({ route }) => ("picker" in route ? route : []));
  const { route, held } = stack.at(-1) as ScreenState;
  const crumbs = [
    context,
    ...(opened?.picker.split("/") ?? [namespace ?? "all namespaces"]),
    ...(route.page === "help" || route.page === "namespaces" ? [route.page] : []),
  ];
  const trail = crumbs.flatMap((crumb, index) =>
    index < crumbs.length - 1 ? [crumb, dim(" › ")] : bold(crumb),
  );
  const state = outage
    ? bad(viewState.pickers ? `✗ stale for ${age(new Date(outage.since).toISOString(), now)}` : "✗ no data")
    : held
      ? warn("‖ paused")
      : good("● live");
  return [
    spread([accent("kubectl epp  "), ...trail], [state], width),
    ...(outage ? wrap([" ", bad(outage.reason)], width - 1, " ").slice(0, 3) : []),
    ...(opened && route.page !== "help" ? [tabsLine(opened.page, viewState, width)] : []),
    rule(opened && !["overview", "doctor"].includes(opened.page) ? worstLine(viewState) : [], width),
  ];
}

function rule(label: Line, width: number): Line {
  const set = label.length > 0 ? [dim("─ "), ...truncate(label, width - 4), " "] : [];
  return [...set, dim("─".repeat(Math.max(0, width - widthOf(set))))];
}

/** Whatever tab is open, the worst finding stays in sight. */
function worstLine({ open }: ViewState): Line {
  const worst = open?.explanation.findings[0];
  if (!worst || worst.severity === "info") return [];
  const { text, tone } = MARKS[worst.severity];
  return [{ text: `${text} ${worst.code} ${worst.message}`, tone }];
}

function tabsLine(current: Tab, { open }: ViewState, width: number): Line {
  const findings = open?.explanation.findings.filter(({ severity }) => severity !== "info") ?? [];
  const [worst] = findings;
  const badge = worst
    ? [" ", { ...MARKS[worst.severity], text: `${MARKS[worst.severity].text}${findings.length}` }]
    : [];
  const tabs = (named: (tab: Tab) => boolean): Line =>
    TABS.flatMap((tab, index): Line => {
      const title = named(tab) ? ` ${tab.charAt(0).toUpperCase()}${tab.slice(1)}` : "";
      const alert = tab === "doctor" ? badge : [];
      return tab === current
        ? [accent("["), bold(`${index + 1}${title}`), ...alert, accent("]")]
        : [" ", dim(String(index + 1)), title, ...alert, " "];
    });
  const full = tabs(() => true);
  return widthOf(full) <= width ? full : tabs((tab) => tab === current);
}

export function footerLines(
  place: ScreenState,
  body: Body,
  viewState: ViewState,
  { typing, notice }: { typing: boolean; notice?: string },
  width: number,
): Line[] {
  const filter = typing || place.filter ? [accent(`/${place.filter}`), typing ? "█" : "", "  "] : [];
  const position = [dim(positionOf(body))];
  const room = width - widthOf(filter) - widthOf(position) - 3;
  const hints = typing
    ? [hint("enter", "keep"), hint("esc", "clear")]
    : hintsFor(place, body, viewState, room);
  const faults = viewState.faults.flatMap(({ key, name, active }) => [
    accent(key),
    active ? bad(` [x] ${name}`) : ` [ ] ${name}`,
    "   ",
  ]);
  return [
    ...(faults.length > 0 ? [[" ", dim("Simulated. Inject:  "), ...faults.slice(0, -1)]] : []),
    spread([...filter, ...(notice ? [good(notice)] : hints.flat())], position, width),
  ];
}

function hint(key: string, word: string): Line {
  return [accent(key), dim(` ${word}`), "  "];
}

/** Help and quit come last, and are the last to be dropped. */
function hintsFor(place: ScreenState, body: Body, viewState: ViewState, room: number): Line[] {
  const hints = bindingsFor(place, body, viewState).flatMap(({ label, hint: word }) =>
    word ? [hint(label.split(" ")[0] ?? "", word)] : [],
  );
  while (hints.length > 2 && widthOf(hints.flat()) > room) hints.splice(-3, 1);
  return hints;
}

function positionOf({ table, rows, cursor, top, room }: Body): string {
  if (table) return rows.length > 0 ? `${cursor + 1}/${rows.length}` : "";
  return rows.length > room ? `${top + 1}-${top + room}/${rows.length}` : "";
}

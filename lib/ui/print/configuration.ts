import type { Explanation } from "../../diagnostics/explain/explanation.ts";
import type { ProfileEntry, RoutingExplanation } from "../../diagnostics/explain/routing.ts";
import type { ResolvedSetting, ValueOrigin } from "../../diagnostics/explain/settings.ts";
import { aligned, type Cell, widthOf, wrap } from "./layout.ts";
import { accent, bold, dim, type Line, warn } from "./style.ts";

/** A longer value goes on lines of its own, where it cannot push the other columns away. */
const VALUE_WIDTH = 28;

export function configurationLines({ settings, routing }: Explanation, width: number): Line[] {
  return [
    ...routing.profiles.flatMap((profile) => [...profileLines(profile, width), []]),
    ...pluginLines(routing, width),
    [],
    ...settingLines(
      "SETTING",
      [...settings, ...routing.settings].map((each) => ({ ...each, label: each.name })),
      width,
    ),
    [],
    ...wrap([dim(`Profiles and plugins: ${routing.source}.`)], width),
  ];
}

function show(value: unknown): string {
  return typeof value === "string" && value ? value : JSON.stringify(value);
}

function originOf(origin: ValueOrigin, generated?: unknown): Line {
  const replaced = generated === undefined ? [] : [dim(` (generated: ${show(generated)})`)];
  return [["default", "generated"].includes(origin) ? dim(origin) : accent(origin), ...replaced];
}

function profileLines({ name, entries }: RoutingExplanation["profiles"][number], width: number): Line[] {
  const rows = entries.map((entry): Cell[] => [
    entry.plugin,
    String(entry.weight ?? "-"),
    [
      ...originOf(entry.origin, entry.generatedWeight),
      ...problemsOf(entry).map((text) => warn(`  ! ${text}`)),
    ],
  ]);
  return aligned([[bold(`PROFILE ${name}`), bold("WEIGHT"), bold("FROM")], ...rows], width);
}

function problemsOf({ runningWeight, abstained = {} }: ProfileEntry): string[] {
  return [
    ...(runningWeight === undefined ? [] : [`the running picker has ${runningWeight}`]),
    ...Object.entries(abstained).flatMap(([reason, count]) =>
      count > 0 ? `abstained ${count}× (${reason})` : [],
    ),
  ];
}

function pluginLines({ plugins, deleted }: RoutingExplanation, width: number): Line[] {
  const rows = [
    ...plugins.flatMap(({ name, type, origin, parameters }) => [
      { label: name, value: type === name ? undefined : type, origin },
      ...parameters.map((parameter) => ({ ...parameter, label: `  ${parameter.name}` })),
    ]),
    ...deleted.map((name) => ({ label: name, value: "deleted", origin: "override" as const })),
  ];
  return rows.length > 0 ? settingLines("PLUGIN", rows, width) : [];
}

function settingLines(
  heading: string,
  settings: readonly (Omit<ResolvedSetting, "name"> & { label: string })[],
  width: number,
): Line[] {
  const rows = settings.flatMap(({ label, value, origin, generated }): Cell[][] => {
    const text = value === undefined ? "" : show(value);
    const from = originOf(origin, generated);
    return widthOf(text) > VALUE_WIDTH
      ? [
          [label, "", from],
          ["  ", text],
        ]
      : [[label, text, from]];
  });
  return aligned([[bold(heading), bold("VALUE"), bold("FROM")], ...rows], width);
}

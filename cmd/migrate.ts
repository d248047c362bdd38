import { displayName } from "../lib/cluster/kube/objects.ts";
import { readManifests } from "../lib/cluster/manifest/files.ts";
import { createAll } from "../lib/diagnostics/create/write.ts";
import { type MigrationChoices, planMigration } from "../lib/diagnostics/migrate/plan.ts";
import { readOldPicker } from "../lib/diagnostics/migrate/read-cluster.ts";
import { oldPickerInFiles } from "../lib/diagnostics/migrate/read-files.ts";
import { formatManifests, serialize } from "../lib/ui/print/objects.ts";
import { type ClusterFlags, clientFor } from "./cluster.ts";
import { connectionOf } from "./doctor-sources.ts";
import { note, print, warn } from "./output.ts";

interface MigrateFlags extends ClusterFlags, MigrationChoices {
  filename?: string[];
  apply?: boolean;
  output?: "yaml" | "json";
}

/** The objects go to stdout, so that they pipe into `kubectl apply`, and the report to stderr. */
export async function migrate(pool: string | undefined, flags: MigrateFlags): Promise<void> {
  const { filename, apply, output } = flags;
  const client = apply || !filename ? await clientFor(flags) : undefined;
  const old =
    client && !filename
      ? await readOldPicker(client, pool, warn)
      : oldPickerInFiles(
          await readManifests(filename ?? []),
          pool,
          client?.defaultNamespace ?? flags.namespace,
        );
  const { objects: planned, steps: shellSteps, ...differences } = planMigration(old, flags);
  const objects = planned.map(([, object]) => object);
  const steps = shellSteps.map((step) => ({
    ...step,
    commands: step.commands.map((command) => command(connectionOf(flags))),
  }));
  if (client && apply) await createAll(client, planned, {});

  if (output === "json") return print(serialize({ objects, ...differences, steps }, "json"));
  print(
    apply && !output
      ? objects.map((object) => `${displayName(object)} created`).join("\n")
      : formatManifests(objects, "yaml"),
  );
  const bullets = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [`${title}\n${lines.map((line) => `  - ${line}`).join("\n")}`] : [];
  const sections = [
    ...bullets("Carries over", differences.carriedOver),
    ...bullets("Changes", differences.changed),
    ...bullets("Has no equivalent", differences.noEquivalent),
    ...steps.map(({ id, title, commands }, index) =>
      [id === "back" ? title : `${index + 1}. ${title}`, ...commands].join("\n   "),
    ),
  ];
  note(`\n${sections.join("\n\n")}`);
}

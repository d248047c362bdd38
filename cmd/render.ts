import { readManifests } from "../lib/cluster/manifest/files.ts";
import { renderManifests } from "../lib/controller/reconcile/manifests.ts";
import { Invalid } from "../lib/core/failure.ts";
import { formatManifests, type ObjectFormat } from "../lib/ui/print/objects.ts";
import { type RenderFlags, renderOptionsFrom } from "./flags.ts";
import { print, warn } from "./output.ts";

interface Flags extends RenderFlags {
  filename: string[];
  recursive?: boolean;
  namespace?: string;
  output: ObjectFormat;
}

export async function render(flags: Flags): Promise<void> {
  const { filename, recursive, namespace, output } = flags;
  const options = { ...renderOptionsFrom(flags, warn), namespace };
  const documents = await readManifests(filename, recursive);
  const { rendered, errors, warnings } = renderManifests(documents, options);
  for (const warning of warnings) warn(warning);
  if (errors.length > 0) throw new Invalid(errors.join("\n"));
  if (rendered.length === 0) {
    throw new Invalid(
      `no F5EPP in ${filename.join(", ")}; write one with "kubectl epp create --dry-run -o yaml"`,
    );
  }
  print(
    formatManifests(
      rendered.flatMap(({ children }) => children),
      output,
    ),
  );
}

import { Invalid } from "../lib/failure.ts";
import { renderManifests } from "../lib/manifest/f5epps.ts";
import { readManifests } from "../lib/manifest/files.ts";
import { formatManifests, type ObjectFormat } from "../lib/print/objects.ts";
import { note, print } from "./output.ts";

interface RenderFlags {
  filename: string[];
  recursive?: boolean;
  namespace?: string;
  pickerImage: string;
  output: ObjectFormat;
}

export async function render({
  filename,
  recursive,
  namespace,
  pickerImage,
  output,
}: RenderFlags): Promise<void> {
  const documents = await readManifests(filename, recursive);
  const { rendered, errors, warnings } = renderManifests(documents, { pickerImage, namespace });
  for (const warning of warnings) note(`warning: ${warning}`);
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

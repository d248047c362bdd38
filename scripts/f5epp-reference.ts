// Rewrites the field reference at the end of docs/reference/f5epp.md: bun scripts/f5epp-reference.ts
import { join } from "node:path";
import { type Field, rootFields } from "../lib/cluster/api/reference.ts";

export const PAGE: string = join(import.meta.dir, "../docs/reference/f5epp.md");
const MARKER = "<!-- The rest of this page is written by scripts/f5epp-reference.ts. -->\n";

/** Those of a pod template are Kubernetes' own, and those of a condition are the usual ones. */
const UNLISTED = ["spec.podTemplate", "status.conditions"];

export function withReference(page: string): string {
  return page.split(MARKER)[0] + MARKER + rootFields().map(tables).join("");
}

function tables({ path, fields }: Field): string {
  if (fields.length === 0 || UNLISTED.includes(path)) return "";
  const rows = fields.map((field) => {
    const initial = field.required
      ? "required"
      : "default" in field
        ? `\`${JSON.stringify(field.default)}\``
        : "";
    return `| \`${field.path.slice(path.length + 1)}\` | ${field.type} | ${initial} | ${field.description} |\n`;
  });
  const heading = `\n### ${path}\n\n| Field | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n`;
  return heading + rows.join("") + fields.map(tables).join("");
}

if (import.meta.main) await Bun.write(PAGE, withReference(await Bun.file(PAGE).text()));

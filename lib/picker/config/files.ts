import { readDocuments } from "../../cluster/manifest/files.ts";
import { report } from "../../cluster/manifest/yaml.ts";
import { Invalid } from "../../core/failure.ts";
import type { Checked } from "../../core/schema/problem.ts";

/** Reads a one-document configuration file. Whatever `check` finds is thrown with its line. */
export async function readConfigFile<T>(file: string, check: (value: unknown) => Checked<T>): Promise<T> {
  const [document = { value: {}, locate: () => file }, second] = await readDocuments(file);
  if (second) throw new Invalid(`${second.locate([])}: a second document; keep one in this file`);
  const checked = check(document.value);
  if (checked.ok) return checked.value;
  throw new Invalid(checked.problems.map((problem) => report(document, problem)).join("\n"));
}

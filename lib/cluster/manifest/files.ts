import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { Invalid, messageOf } from "../../core/failure.ts";
import { isObject } from "../../core/json.ts";
import { readAtMost } from "../../core/streams.ts";
import { type Located, parseYaml } from "./yaml.ts";

const MAX_FILE_MIB = 16;
const STDIN = "-";

/** Every object in the given files, folders or stdin, with the items of a List taken out of it. */
export async function readManifests(paths: readonly string[], recursive = false): Promise<Located[]> {
  const documents: Located[][] = [];
  for (const path of paths) {
    for (const file of await filesAt(path, recursive)) documents.push(await readDocuments(file));
  }
  return documents.flat().flatMap(unwrapList);
}

export async function readDocuments(file: string): Promise<Located[]> {
  const name = file === STDIN ? "stdin" : file;
  const text = await readText(file).catch(refuseFile(name));
  if (text.includes("\0")) throw new Invalid(`${name}: not text in a known encoding; save it as UTF-8`);
  return parseYaml(text, name);
}

// Streamed, because a pipe has no size to check beforehand.
async function readText(file: string): Promise<string> {
  const bytes = await readAtMost(
    file === STDIN ? process.stdin : createReadStream(file),
    MAX_FILE_MIB * 2 ** 20,
  );
  if (!bytes) throw new Error(`larger than ${MAX_FILE_MIB} MiB; split it into several files`);
  return new Blob([bytes]).text();
}

async function filesAt(path: string, recursive: boolean): Promise<string[]> {
  if (path === STDIN || !(await stat(path).catch(refuseFile(path))).isDirectory()) return [path];
  const entries = await readdir(path, { recursive, withFileTypes: true }).catch(refuseFile(path));
  return entries
    .filter((entry) => !entry.isDirectory() && /\.(ya?ml|json)$/i.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

export function refuseFile(name: string): (error: NodeJS.ErrnoException) => never {
  const causes: Record<string, string> = {
    ENOENT: "no such file or folder; check the path",
    EACCES: "permission denied; make it readable to this user",
    EISDIR: "is a folder; name a file",
  };
  return (error) => {
    throw new Invalid(`${name}: ${causes[error.code ?? ""] ?? messageOf(error)}`);
  };
}

function unwrapList(document: Located): Located[] {
  const { value, locate } = document;
  if (!isObject(value) || !String(value.kind).endsWith("List") || !Array.isArray(value.items))
    return [document];
  return value.items.flatMap((item, index) =>
    unwrapList({ value: item, locate: (path) => locate(["items", index, ...path]) }),
  );
}

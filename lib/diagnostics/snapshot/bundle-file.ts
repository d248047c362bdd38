import { stat, writeFile } from "node:fs/promises";
import { CannotRun, Invalid, messageOf } from "../../core/failure.ts";
import { nestsDeeperThan } from "../../core/json.ts";
import { BUNDLE_KIND, type Evidence, fromBundle } from "./bundle.ts";

const MAX_MIB = 256;
const MAX_DEPTH = 100;
const OPENING = new RegExp(`^\\s*\\{\\s*"kind":\\s*"${BUNDLE_KIND}"`);

/** A bundle can be far larger than a manifest, so it is told by its first bytes and skips the YAML parser. */
async function holdsBundle(path: string): Promise<boolean> {
  const file = await stat(path).catch(() => undefined);
  return (
    Boolean(file?.isFile()) &&
    OPENING.test(
      await Bun.file(path)
        .slice(0, 256)
        .text()
        .catch(() => ""),
    )
  );
}

/** Undefined if the path holds something else. */
export async function readBundle(path: string): Promise<Evidence | undefined> {
  if (!(await holdsBundle(path))) return undefined;
  const file = Bun.file(path);
  if (file.size > MAX_MIB << 20)
    throw new Invalid(`${path}: larger than ${MAX_MIB} MiB; make a bundle of fewer pickers`);
  const value = await file.json().catch(() => undefined);
  if (!value || nestsDeeperThan(value, MAX_DEPTH))
    throw new Invalid(`${path}: damaged bundle: it is cut short or was edited; copy it again`);
  return fromBundle(value, path);
}

export async function writeBundle(path: string, bundle: object): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  if (existing?.isFile() && existing.size > 0 && !(await holdsBundle(path)))
    throw new CannotRun(`${path} exists and is not a bundle; choose another name`);
  await writeFile(path, `${JSON.stringify(bundle, null, 1)}\n`, { mode: 0o600 }).catch((error) => {
    throw new CannotRun(`cannot write ${path} (${messageOf(error)}); choose another place`);
  });
}

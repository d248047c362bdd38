// One container as a process: its own root folder, its own user, and only the Pod's environment.
import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratch, start } from "./process.ts";

const LIBRARIES = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].filter((path) => existsSync(path));
const PATH = "/usr/local/bin:/usr/bin:/bin";

/** `image.files` maps paths in the container to paths on the host. `mounts` lists `{path, source, readOnly}`. */
export function startContainer({ networkPid, image, command, env, mounts, user, group, readOnlyRoot }) {
  const root = scratch();
  const inside = (path) => join(root, path);
  const shared = [...(image.libraries ?? LIBRARIES), "/proc", "/dev"].map((path) => [path, path]);
  const all = [
    ...[...shared, ...Object.entries(image.files)].map(([path, source]) => ({ path, source })),
    ...mounts,
  ];
  for (const { path, source } of all) {
    mkdirSync(dirname(inside(path)), { recursive: true });
    if (statSync(source).isDirectory()) mkdirSync(inside(path), { recursive: true });
    else writeFileSync(inside(path), "");
  }

  const quoted = (words) => words.map((word) => `'${String(word).replaceAll("'", "'\\''")}'`).join(" ");
  const variables = Object.entries({ PATH, ...image.env, ...env }).map(([name, value]) => `${name}=${value}`);
  const asUser = [Bun.which("unshare"), `--map-user=${user}`, `--map-group=${group}`, `--root=${root}`];
  const seal = (path) => ["mount", "-o", "remount,bind,ro", path];
  const script = [
    ["mount", "--bind", root, root],
    ...all.map(({ path, source }) => ["mount", "--rbind", source, inside(path)]),
    ...all.filter(({ readOnly }) => readOnly).map(({ path }) => seal(inside(path))),
    ...(readOnlyRoot ? [seal(root)] : []),
    ["exec", "env", "-i", ...variables, ...asUser, ...command],
  ];
  // The mounts live in a namespace of their own, so they end with the process and the folder stays safe to remove.
  return start([
    "nsenter",
    `--target=${networkPid}`,
    "--net",
    "unshare",
    "--mount",
    "sh",
    "-ec",
    script.map(quoted).join("\n"),
  ]);
}

// One container as a process: its own root folder, its own user, and only the Pod's environment.
import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratch, start } from "./process.ts";

const LIBRARIES = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].filter((path) => existsSync(path));
const PATH = "/usr/local/bin:/usr/bin:/bin";

/**
 * `image.files` maps paths in the container to paths on the host. `files` holds the content of mounted
 * files, and `writable` the mount paths of empty folders.
 */
export function startContainer({
  networkPid,
  image,
  command,
  env,
  files,
  writable,
  user,
  group,
  readOnlyRoot,
}) {
  const root = scratch();
  const inside = (path) => join(root, path);
  const write = (path, content) => {
    mkdirSync(dirname(inside(path)), { recursive: true });
    writeFileSync(inside(path), content);
  };
  for (const [path, content] of Object.entries(files)) write(path, content);

  const shared = [...LIBRARIES, "/proc", "/dev"].map((path) => [path, path]);
  const mounts = [...shared, ...Object.entries(image.files), ...writable.map((path) => [path, scratch()])];
  for (const [path, source] of mounts) {
    if (statSync(source).isDirectory()) mkdirSync(inside(path), { recursive: true });
    else write(path, "");
  }

  const quoted = (words) => words.map((word) => `'${String(word).replaceAll("'", "'\\''")}'`).join(" ");
  const variables = Object.entries({ PATH, ...env }).map(([name, value]) => `${name}=${value}`);
  const asUser = [Bun.which("unshare"), `--map-user=${user}`, `--map-group=${group}`, `--root=${root}`];
  const script = [
    ["mount", "--bind", root, root],
    ...mounts.map(([path, source]) => ["mount", "--rbind", source, inside(path)]),
    ...(readOnlyRoot ? [["mount", "-o", "remount,bind,ro", root]] : []),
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

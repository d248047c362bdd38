import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "./installers.ts";

const FOLDER = join(import.meta.dir, "components");

/** Each says which programs or files it `provides`, the `folder` they land in, and how to install them. */
export const BUNDLES = await Promise.all(
  readdirSync(FOLDER)
    .sort()
    .map(async (file) => (await import(join(FOLDER, file))).default),
);

export function bundleOf(name) {
  return BUNDLES.find(({ provides }) => provides.includes(name));
}

/** Where a program or file is: on PATH, or in its bundle's folder. */
export function locate(name) {
  const cached = join(bundleOf(name).folder, name);
  return Bun.which(name) ?? (existsSync(cached) ? cached : undefined);
}

/** Installs into the cache what is missing, with whichever installer works. Returns the folders for PATH. */
export async function provideComponents() {
  const provide = async ({ provides, installers }) => {
    for (const command of installers.filter(([program]) => Bun.which(program))) {
      if (provides.every(locate)) break;
      console.error(`Installing ${provides.join(", ")} into ${CACHE} with ${command[0]}`);
      await Bun.spawn(command, { stdio: ["ignore", "inherit", "inherit"] }).exited;
    }
  };
  // Different installers run at once. Bundles that share one take turns, because it locks its cache.
  const byInstaller = Map.groupBy(BUNDLES, ({ installers }) => installers[0]?.[0]);
  await Promise.all(
    byInstaller.values().map(async (bundles) => {
      for (const bundle of bundles) await provide(bundle);
    }),
  );
  return BUNDLES.map(({ folder }) => folder);
}

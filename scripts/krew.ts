import { join } from "node:path";
import { parse, stringify } from "yaml";
import { VERSION } from "../lib/core/version.ts";
import { ROOT, type Target } from "./compile.ts";

export interface Archive {
  target: Target;
  file: string;
  /** The binary's name inside it. */
  binary: string;
  sha256: string;
}

/** The plugin's manifest, for archives that will be served under `baseUrl`. */
export async function krewManifest(archives: readonly Archive[], baseUrl: string): Promise<string> {
  const plugin = parse(await Bun.file(join(ROOT, "deploy/krew/epp.yaml")).text());
  const platforms = archives.map(({ target, file, binary, sha256 }) => {
    const [os, arch] = target.split("-");
    const uri = `${baseUrl.replace(/\/+$/, "")}/${file}`;
    return { selector: { matchLabels: { os, arch } }, uri, sha256, bin: binary };
  });
  return stringify(
    { ...plugin, spec: { version: `v${VERSION}`, ...plugin.spec, platforms } },
    { lineWidth: 0 },
  );
}

import { homedir } from "node:os";
import { join } from "node:path";

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubectl-epp");

/** The part of a bundle that takes conda-forge's packages into a folder of the cache. */
export function fromConda(name, packages) {
  const prefix = join(CACHE, name);
  const create = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels"];
  return {
    folder: join(prefix, "bin"),
    installers: ["micromamba", "mamba", "conda"].map((manager) => [
      manager,
      ...create,
      "--channel",
      "conda-forge",
      ...packages,
    ]),
    advice: "install micromamba, mamba or conda",
  };
}

/** The same for Python wheels. */
export function fromPip(name, requirements) {
  const folder = join(CACHE, name);
  const install = ["install", "--quiet", "--upgrade", "--target", folder, ...requirements];
  return {
    folder,
    installers: [
      ["uv", "pip", ...install],
      ["python3", "-m", "pip", ...install],
    ],
    advice: "install uv, or Python 3.10 or later with pip",
  };
}

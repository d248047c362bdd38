// vLLM's own renderer, which needs no Python and no weights. This file is also its installer.
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "../installers.ts";

const VERSION = "0.36.0";
const folder = join(CACHE, `vllm-rs-${VERSION}`);

export default {
  provides: ["vllm-rs"],
  folder,
  installers: process.platform === "linux" ? [[process.execPath, import.meta.path]] : [],
  advice: "use Linux, and install Python 3 with pip",
};

if (import.meta.main) {
  mkdirSync(folder, { recursive: true });
  const work = mkdtempSync(join(folder, "wheel-"));
  try {
    const wheelOnly = ["--no-deps", "--no-cache-dir", "--only-binary=:all:", "--python-version=3.12"];
    await Bun.$`python3 -m pip download --quiet ${wheelOnly} --dest ${work} vllm==${VERSION}`;
    const extract = "import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extract('vllm/vllm-rs')";
    await Bun.$`python3 -c ${extract} ${readdirSync(work)[0]}`.cwd(work);
    chmodSync(join(work, "vllm/vllm-rs"), 0o755);
    renameSync(join(work, "vllm/vllm-rs"), join(folder, "vllm-rs"));
  } finally {
    rmSync(work, { recursive: true });
  }
}

// Builds an archive for each platform, their checksums and a krew manifest. It publishes nothing.
import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { $ } from "bun";
import { VERSION } from "../lib/core/version.ts";
import { compile, HOST, ROOT, TARGETS, type Target } from "./compile.ts";
import { type Archive, krewManifest } from "./krew.ts";

const EXTRAS = ["README.md", "completions"];
const ALL = Object.keys(TARGETS) as Target[];

function webAddress(text: string): string {
  if (/^https?:\/\/[^\s?#]+$/.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("Give an http or https URL with no query.");
}

const options = new Command("bun run release")
  .requiredOption("--base-url <url>", "where you will serve the archives, for the krew manifest", webAddress)
  .addOption(new Option("--target <platforms...>", "what to build").choices(ALL).default(ALL, "all"))
  .option("--out <folder>", "where to write", join(ROOT, "dist/release"))
  .showHelpAfterError()
  .parse()
  .opts();
const out: string = resolve(options.out);

/** Another platform's Bun, of this Bun's version, through the registry that `bun install` is set to use. */
async function fetchRuntime(target: Target, work: string): Promise<string> {
  const name = `@oven/${TARGETS[target].bun.replace("arm64", "aarch64")}`;
  await Bun.write(join(work, "package.json"), "{}");
  await $`${process.execPath} add --silent --os=${"*"} --cpu=${"*"} ${name}@${Bun.version}`.cwd(work);
  return join(work, "node_modules", name, "bin", executable("bun", target));
}

function executable(name: string, target: Target): string {
  return target.startsWith("windows") ? `${name}.exe` : name;
}

async function buildArchive(target: Target): Promise<Archive> {
  const work = mkdtempSync(join(tmpdir(), "kubectl-epp-release-"));
  try {
    const binary = executable("kubectl-epp", target);
    await compile(target, join(work, binary), target === HOST ? undefined : await fetchRuntime(target, work));
    for (const extra of EXTRAS) cpSync(join(ROOT, extra), join(work, extra), { recursive: true });
    const file = `kubectl-epp_${VERSION}_${target.replace("-", "_")}.tar.gz`;
    await $`tar -czf ${join(out, file)} ${binary} ${EXTRAS}`.cwd(work);
    return { target, file, binary, sha256: Bun.SHA256.hash(await Bun.file(join(out, file)).bytes(), "hex") };
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

mkdirSync(out, { recursive: true });
const archives: Archive[] = [];
for (const target of new Set(options.target)) {
  console.error(`Building ${target}`);
  archives.push(await buildArchive(target));
}
await Bun.write(
  join(out, "checksums.txt"),
  archives.map(({ sha256, file }) => `${sha256}  ${file}\n`).join(""),
);
await Bun.write(join(out, "epp.yaml"), await krewManifest(archives, options.baseUrl));
console.log(out);

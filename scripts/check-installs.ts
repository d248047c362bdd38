// Installs the project in each way that a user can, outside the checkout, and runs it from a folder that has
// a .env and a bunfig.toml of its own. This needs the npm registry, which the tests cannot reach.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { $ } from "bun";
import { parse } from "yaml";
import { HOST, ROOT } from "./compile.ts";

const bun: string = process.execPath;
const work: string = mkdtempSync(join(tmpdir(), "kubectl-epp-installs-"));
const elsewhere: string = join(work, "elsewhere");

async function fromArchive(folder: string): Promise<string> {
  await $`${bun} scripts/release.ts --base-url https://example.com/v --target ${HOST} --out ${folder}`
    .cwd(ROOT)
    .quiet();
  const [{ uri, sha256, bin }] = parse(await Bun.file(join(folder, "epp.yaml")).text()).spec.platforms;
  const file = uri.replace("https://example.com/v/", "");
  assert.equal(Bun.SHA256.hash(await Bun.file(join(folder, file)).bytes(), "hex"), sha256);
  assert.equal(await Bun.file(join(folder, "checksums.txt")).text(), `${sha256}  ${file}\n`);
  await $`tar -xzf ${file}`.cwd(folder);
  await $`test -x completions/kubectl_complete-epp`.cwd(folder);
  return join(folder, bin);
}

async function installGlobally(source: string, folder: string): Promise<string> {
  const env = {
    ...process.env,
    BUN_INSTALL_GLOBAL_DIR: join(folder, "global"),
    BUN_INSTALL_BIN: join(folder, "bin"),
  };
  await $`${bun} add --global ${source}`.cwd(folder).env(env).quiet();
  return join(folder, "bin/kubectl-epp");
}

const INSTALLS: Record<string, (folder: string) => Promise<string>> = {
  "a release archive": fromArchive,
  "a packed tarball": async (folder) => {
    await $`${bun} pm pack --quiet --filename ${join(folder, "package.tgz")}`.cwd(ROOT).quiet();
    return installGlobally(join(folder, "package.tgz"), folder);
  },
  "a git URL": async (folder) => {
    const repository = join(folder, "repository.git");
    await $`git init --quiet --bare --initial-branch=main ${repository}`;
    await $`git -C ${repository} fetch --quiet --update-shallow ${ROOT} HEAD:main`;
    return installGlobally(`git+${pathToFileURL(repository)}`, folder);
  },
};

async function check(program: string): Promise<void> {
  const env = { HOME: work, PATH: process.env.PATH };
  const demo = await $`${program} demo --duration 1s`.cwd(elsewhere).env(env).text();
  assert.match(demo, /round.robin/i);

  const { stderr } = await $`${program} status`.cwd(elsewhere).env(env).nothrow().quiet();
  assert.match(String(stderr), /no cluster is configured/, "the folder's .env was read");
  assert.ok(!existsSync(join(elsewhere, "preloaded")), "the folder's bunfig.toml was obeyed");
}

try {
  await Bun.write(join(elsewhere, ".env"), "KUBECONFIG=broken.yaml\n");
  await Bun.write(join(elsewhere, "broken.yaml"), "{");
  await Bun.write(join(elsewhere, "bunfig.toml"), 'preload = ["./preload.ts"]\n');
  await Bun.write(join(elsewhere, "preload.ts"), 'await Bun.write("preloaded", "");\n');
  for (const [name, install] of Object.entries(INSTALLS)) {
    const folder = join(work, name.replaceAll(" ", "-"));
    mkdirSync(folder);
    await check(await install(folder));
    console.log(`Installed from ${name}, and ran the demo.`);
  }
} finally {
  rmSync(work, { recursive: true, force: true });
}

import { join } from "node:path";

export const ROOT: string = join(import.meta.dir, "..");
const WORKER = "./lib/picker/tokenizer/worker.ts";

/** Each platform that a binary can be built for, as Go names it, with Bun's and the tokenizer addon's names. */
export const TARGETS = {
  "linux-amd64": { bun: "bun-linux-x64", addon: "linux-x64-gnu" },
  "linux-arm64": { bun: "bun-linux-arm64", addon: "linux-arm64-gnu" },
  "darwin-amd64": { bun: "bun-darwin-x64", addon: "darwin-x64" },
  "darwin-arm64": { bun: "bun-darwin-arm64", addon: "darwin-arm64" },
  "windows-amd64": { bun: "bun-windows-x64", addon: "win32-x64-msvc" },
} as const;

export type Target = keyof typeof TARGETS;

export const HOST = `${process.platform.replace("win32", "windows")}-${process.arch.replace("x64", "amd64")}`;

export function isTarget(name: string): name is Target {
  return Object.hasOwn(TARGETS, name);
}

/** `runtime` is the Bun executable of another platform than this one. */
export async function compile(target: Target, outfile: string, runtime?: string): Promise<void> {
  const addon = Bun.resolveSync(`tokenizers/tokenizers.${TARGETS[target].addon}.node`, ROOT);
  await Bun.build({
    root: ROOT,
    entrypoints: [join(ROOT, "cmd/main.ts"), join(ROOT, WORKER)],
    // Each command is its own chunk of bytecode, so `--help` loads none of them.
    splitting: true,
    bytecode: true,
    format: "esm",
    minify: true,
    // Ink imports it only in development.
    external: ["react-devtools-core"],
    define: { "process.env.NODE_ENV": '"production"', TOKENIZER_WORKER: JSON.stringify(WORKER) },
    // The package's own loader would bring in the addons of all thirteen of its platforms.
    files: { [Bun.resolveSync("tokenizers", ROOT)]: `module.exports = require(${JSON.stringify(addon)});` },
    compile: {
      outfile,
      ...(runtime && { target: TARGETS[target].bun, executablePath: runtime }),
      // Otherwise the binary obeys the .env and bunfig.toml of whatever folder it starts in.
      autoloadDotenv: false,
      autoloadBunfig: false,
    },
  });
}

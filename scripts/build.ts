import { join } from "node:path";

const root: string = join(import.meta.dir, "..");

await Bun.build({
  entrypoints: [join(root, "cmd/main.ts")],
  // Each command is its own chunk of bytecode, so `--help` loads none of them.
  splitting: true,
  bytecode: true,
  format: "esm",
  minify: true,
  define: { "process.env.NODE_ENV": '"production"' },
  compile: {
    outfile: join(root, "dist/kubectl-epp"),
    // Otherwise the binary obeys the .env and bunfig.toml of whatever folder it starts in.
    autoloadDotenv: false,
    autoloadBunfig: false,
  },
});

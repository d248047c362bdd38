import { join } from "node:path";
import { compile, HOST, isTarget, ROOT, TARGETS } from "./compile.ts";

if (!isTarget(HOST)) {
  console.error(`error: there is no build for ${HOST}; use one of ${Object.keys(TARGETS).join(", ")}`);
  process.exit(2);
}
await compile(HOST, join(ROOT, "dist/kubectl-epp"));
